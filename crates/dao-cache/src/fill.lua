-- Stores entries whose group still has the lease that the reader saw: an eviction in between took it away.
-- KEYS: the groups. ARGV: lease, field, lifetime in ms and value for each. Returns 1 for each entry stored.
local MAX_ENTRIES_PER_GROUP = 1024

local now, stored = now_ms(), {}
for i, group in ipairs(KEYS) do
    local lease, field, lifetime, value = unpack(ARGV, 4 * i - 3, 4 * i)
    stored[i] = 0
    if redis.call('HGET', group, 'lease') == lease then
        if redis.call('HLEN', group) > MAX_ENTRIES_PER_GROUP then
            redis.call('UNLINK', group)
            redis.call('HSET', group, 'lease', lease)
        end
        redis.call('HSET', group, field, string.format('%.0f ', now + lifetime) .. value)
        if redis.call('PTTL', group) < tonumber(lifetime) then redis.call('PEXPIRE', group, lifetime) end
        stored[i] = 1
    end
end
return stored
