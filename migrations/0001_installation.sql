-- One row, made at the first start.
CREATE TABLE IF NOT EXISTS installation (
    id TINYINT UNSIGNED NOT NULL PRIMARY KEY CHECK (id = 1),
    namespace VARCHAR(32) NOT NULL,
    path_key BINARY(32) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_520_ci
