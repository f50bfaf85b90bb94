-- A row stays when its buyer is served: those who still wait are from the sale's `line_head` on. In a draw, the place is the rank.
CREATE TABLE IF NOT EXISTS waitlist (
    sale_id BIGINT UNSIGNED NOT NULL,
    place BIGINT UNSIGNED NOT NULL,
    buyer_id BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (sale_id, place),
    UNIQUE KEY one_place_a_buyer (sale_id, buyer_id)
) ENGINE = InnoDB
