-- Reservations that the ledger had no stock for, so that a message delivered again finds its answer.
CREATE TABLE IF NOT EXISTS rejections (
    sale_id BIGINT UNSIGNED NOT NULL,
    buyer_id BIGINT UNSIGNED NOT NULL,
    batch_id BIGINT UNSIGNED NOT NULL,
    reason ENUM('sold_out', 'not_enough_left') NOT NULL,
    seq BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (sale_id, buyer_id, batch_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
