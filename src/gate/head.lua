-- Returns nil if the gate is closed; else the time, its counters and its terms.
local head = redis.call('HMGET', gate, 'ready', 'batches', 'seq', 'version', 'held', unpack(TERMS))
if head[1] ~= era() then return false end
-- Reservations whose outbox entries are gone might never be settled, so the gate goes with them.
if tonumber(head[2]) ~= redis.call('HLEN', outbox) then
    redis.call('UNLINK', gate)
    return false
end
head[1] = now_ms()
return head
