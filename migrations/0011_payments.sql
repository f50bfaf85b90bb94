-- Every payment that was reported. `order_id` is as the provider gave it, so it may name no order.
CREATE TABLE IF NOT EXISTS payments (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
    payment_id VARCHAR(200) COLLATE utf8mb4_bin NOT NULL UNIQUE,
    order_id VARCHAR(200) COLLATE utf8mb4_bin NOT NULL,
    amount BIGINT UNSIGNED NOT NULL,
    status ENUM('applied', 'refund_due', 'refunded') NOT NULL,
    problem ENUM('late', 'already_paid', 'wrong_amount', 'unknown_order') NULL,
    received_at DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    refunded_at DATETIME(6) NULL,
    refunded_by VARCHAR(40) NULL,
    KEY by_order (order_id),
    KEY by_status (status)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
