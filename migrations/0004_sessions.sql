-- A hash stands for the token, so that a copy of this table signs nobody in.
CREATE TABLE IF NOT EXISTS sessions (
    token_hash CHAR(32) CHARACTER SET ascii NOT NULL PRIMARY KEY,
    account_id BIGINT UNSIGNED NOT NULL,
    role ENUM('buyer', 'admin') NOT NULL,
    expires_at_s BIGINT NOT NULL,
    KEY by_account (account_id),
    KEY by_expiry (expires_at_s)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
