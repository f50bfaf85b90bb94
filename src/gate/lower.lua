-- Lowers the stock ahead of the ledger, if that many units are free. ARGV: the new stock and its version.
-- Returns nil if the gate is closed; else whether it did.
local ready, held, version = unpack(redis.call('HMGET', gate, 'ready', 'held', 'version'))
if ready ~= run_id() or tonumber(version) > tonumber(ARGV[2]) then return false end
if tonumber(held) > tonumber(ARGV[1]) then return 0 end
redis.call('HSET', gate, 'stock', ARGV[1], 'version', ARGV[2])
return 1
