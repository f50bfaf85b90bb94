-- Places whose buyers left. A position is a subtraction less these, and not a count of everyone ahead.
CREATE TABLE IF NOT EXISTS waitlist_gaps (
    sale_id BIGINT UNSIGNED NOT NULL,
    place BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (sale_id, place)
) ENGINE = InnoDB
