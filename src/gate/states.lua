-- ARGV: buyers. Returns nil if the gate is closed; else each buyer's state.
if redis.call('HGET', gate, 'ready') ~= era() then return false end
return redis.call('HMGET', gate, unpack(ARGV))
