CREATE TABLE IF NOT EXISTS order_history (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
    order_id BIGINT UNSIGNED NOT NULL,
    at DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    status ENUM('unpaid', 'paid', 'cancelled', 'expired', 'refunded') NOT NULL,
    actor VARCHAR(40) NOT NULL,
    reason VARCHAR(500) NOT NULL,
    KEY by_order (order_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
