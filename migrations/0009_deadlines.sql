-- One row for the orders of one transaction, which share a deadline. It spares the orders an index.
CREATE TABLE IF NOT EXISTS deadlines (
    first_order_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
    last_order_id BIGINT UNSIGNED NOT NULL,
    sale_id BIGINT UNSIGNED NOT NULL,
    created_at DATETIME(6) NOT NULL,
    pay_by DATETIME(6) NOT NULL,
    KEY due (pay_by)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
