-- A sale's gate is one hash, so that its parts are lost together or not at all.
--   ready      the era of the server in which it was last known whole; under any other it is closed
--   price, stock, max_per_buyer, starts_at, ends_at, paused
--              the terms, with `version`: twice the ledger's sequence number, plus one while a lowering is uncommitted
--   held       units in reservations and in orders
--   seq        the ledger's sequence number up to which everything has been merged
--   batches    how many entries the outbox should have
--   <buyer>    q<units>: queued, o<units>: ordered, r0: rejected; then the batch, the order, or reason and batch
-- The outbox is a second hash, from batch id to the batch as JSON.
local gate, outbox = KEYS[1], KEYS[2]

local function set_terms(version, price, stock, max_per_buyer, starts_at, ends_at, paused)
    redis.call('HSET', gate, 'version', version, 'price', price, 'stock', stock, 'max_per_buyer', max_per_buyer,
        'starts_at', starts_at, 'ends_at', ends_at, 'paused', paused)
end
