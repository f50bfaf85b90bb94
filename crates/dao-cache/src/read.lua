-- Reads one field from each group, and gives every group a lease under which a miss may be filled.
-- KEYS: the table's generation, then the groups. ARGV: a random word, then a field for each group.
-- Returns the time, then a lease and an entry (or nil) for each group.
local LEASE_MS = 60000

local generation, current = redis.call('GET', KEYS[1]), era()
if not generation or string.sub(generation, 1, #current) ~= current then
    generation = current .. ARGV[1]
    redis.call('SET', KEYS[1], generation)
end

local reply = { now_ms() }
for i = 2, #KEYS do
    local found = redis.call('HMGET', KEYS[i], 'lease', ARGV[i])
    local lease, entry = found[1], found[2]
    if not lease or string.sub(lease, 1, #generation) ~= generation then
        if lease or entry then redis.call('UNLINK', KEYS[i]) end
        lease, entry = generation .. ARGV[1], false
        redis.call('HSET', KEYS[i], 'lease', lease)
        redis.call('PEXPIRE', KEYS[i], LEASE_MS)
    end
    reply[2 * i - 2], reply[2 * i - 1] = lease, entry
end
return reply
