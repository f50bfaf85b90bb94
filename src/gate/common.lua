-- A sale's gate is one hash, so that its parts are lost together or not at all.
--   ready      the era of the server in which it was last known whole; under any other it is closed
--   TERMS      with `version`: twice the ledger's sequence number, plus one while it is ahead of a commit.
--              Until `seq` reaches `shut_until`, free units belong to the waitlist
--   held       units in reservations and in orders
--   seq        the ledger's sequence number up to which everything has been merged
--   batches    how many entries the outbox should have
--   <buyer>    q<units>: queued, o<units>: ordered, r0: rejected; then the batch, the order, or reason and batch
-- The outbox is a second hash, from batch id to the batch as JSON.
local gate, outbox = KEYS[1], KEYS[2]
local TERMS = {
    'price', 'stock', 'max_per_buyer', 'starts_at', 'ends_at', 'paused', 'draw', 'challenge', 'accounts_before', 'shut_until',
}

-- The version is ARGV[at], and the terms follow it.
local function set_terms(at)
    local fields = { 'version', ARGV[at] }
    for i, name in ipairs(TERMS) do fields[2 * i + 1], fields[2 * i + 2] = name, ARGV[at + i] end
    redis.call('HSET', gate, unpack(fields))
end
