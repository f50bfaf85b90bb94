-- `sold`, `orders`, `skipped_numbers`, `rejections` and `seq` are the sale's book.
-- `leftover` is set once a finished sale has no gate.
CREATE TABLE IF NOT EXISTS sales (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
    goods_id BIGINT UNSIGNED NOT NULL,
    price BIGINT UNSIGNED NOT NULL,
    stock INT UNSIGNED NOT NULL,
    max_per_buyer INT UNSIGNED NOT NULL DEFAULT 1,
    starts_at DATETIME(6) NOT NULL,
    ends_at DATETIME(6) NOT NULL,
    paused BOOLEAN NOT NULL DEFAULT FALSE,
    pay_within_seconds INT UNSIGNED NULL,
    sold INT UNSIGNED NOT NULL DEFAULT 0,
    orders BIGINT UNSIGNED NOT NULL DEFAULT 0,
    skipped_numbers BIGINT UNSIGNED NOT NULL DEFAULT 0,
    rejections BIGINT UNSIGNED NOT NULL DEFAULT 0,
    seq BIGINT UNSIGNED NOT NULL DEFAULT 0,
    leftover INT UNSIGNED NULL,
    KEY live (leftover),
    CONSTRAINT no_oversell CHECK (sold <= stock),
    CONSTRAINT sale_has_goods FOREIGN KEY (goods_id) REFERENCES goods (id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
