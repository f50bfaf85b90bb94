-- ARGV: buyers. Returns nil if the gate is closed; else whether the ledger may know more of them, and each one's state.
local ready, shut_until = unpack(redis.call('HMGET', gate, 'ready', 'shut_until'))
if ready ~= era() then return false end
return { shut_until ~= '0' and 1 or 0, redis.call('HMGET', gate, unpack(ARGV)) }
