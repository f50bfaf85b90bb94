-- Shuts a sold-out gate ahead of the ledger, for the first buyer who joins the waitlist. ARGV: a version and the terms.
-- Returns nil if the gate is closed; else 1 if it did, 0 if units are left, and 2 if reservations are still queued.
local ready, held, version, batches = unpack(redis.call('HMGET', gate, 'ready', 'held', 'version', 'batches'))
if ready ~= era() or tonumber(version) > tonumber(ARGV[1]) then return false end
if tonumber(held) < tonumber(ARGV[3]) then return 0 end
if tonumber(batches) > 0 then return 2 end
set_terms(1)
return 1
