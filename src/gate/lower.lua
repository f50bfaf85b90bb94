-- Lowers the stock ahead of the ledger, if that many units are free. ARGV: a version and the terms.
-- It brings the other terms too, because its version outranks the merge of the transaction before it.
-- Returns nil if the gate is closed; else whether it did.
local ready, held, version = unpack(redis.call('HMGET', gate, 'ready', 'held', 'version'))
if ready ~= era() or tonumber(version) > tonumber(ARGV[1]) then return false end
if tonumber(held) > tonumber(ARGV[3]) then return 0 end
set_terms(1)
return 1
