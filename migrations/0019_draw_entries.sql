CREATE TABLE IF NOT EXISTS draw_entries (
    sale_id BIGINT UNSIGNED NOT NULL,
    buyer_id BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (sale_id, buyer_id)
) ENGINE = InnoDB
