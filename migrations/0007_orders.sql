-- An id is its sale's id times a billion plus a running number, so a sale's orders are one range of the primary key.
-- `seq` is the sale's sequence number when the row last changed for the gate.
CREATE TABLE IF NOT EXISTS orders (
    id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
    sale_id BIGINT UNSIGNED NOT NULL,
    buyer_id BIGINT UNSIGNED NOT NULL,
    quantity INT UNSIGNED NOT NULL,
    unit_price BIGINT UNSIGNED NOT NULL,
    status ENUM('unpaid', 'paid', 'cancelled', 'expired', 'refunded') NOT NULL DEFAULT 'unpaid',
    released BOOLEAN NOT NULL DEFAULT FALSE,
    seq BIGINT UNSIGNED NOT NULL,
    created_at DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    pay_by DATETIME(6) NULL,
    UNIQUE KEY one_order_a_buyer (buyer_id, sale_id),
    KEY by_status (status, id, quantity)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
