-- Named by a hash of their bytes, so that a name can be cached for ever.
CREATE TABLE IF NOT EXISTS pictures (
    name VARCHAR(40) CHARACTER SET ascii NOT NULL PRIMARY KEY,
    bytes MEDIUMBLOB NOT NULL
) ENGINE = InnoDB
