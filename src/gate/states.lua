-- ARGV: buyers. Returns nil if the gate is closed; else each buyer's state.
if redis.call('HGET', gate, 'ready') ~= run_id() then return false end
return redis.call('HMGET', gate, unpack(ARGV))
