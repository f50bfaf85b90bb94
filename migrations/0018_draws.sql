-- A draw's secrets, apart from `sales` because that is cached. The key of the pseudonyms is never shown.
CREATE TABLE IF NOT EXISTS draws (
    sale_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
    seed CHAR(64) CHARACTER SET ascii NOT NULL,
    pseudonym_key BINARY(32) NOT NULL
) ENGINE = InnoDB
