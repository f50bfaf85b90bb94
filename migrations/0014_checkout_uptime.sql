-- One row while a checkout is configured: when a web node could last take a callback, and the end of the last outage.
CREATE TABLE IF NOT EXISTS checkout_uptime (
    id TINYINT UNSIGNED NOT NULL PRIMARY KEY CHECK (id = 1),
    seen_at DATETIME(6) NOT NULL,
    recovered_at DATETIME(6) NULL,
    grace_until DATETIME(6) NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
