-- Counts requests in windows that begin with their first one. KEYS: a counter for each request.
-- ARGV: the count allowed, the window in ms, and 1 to count or 0 only to look.
-- Returns for each request 0, or the ms until its window ends if it is over the limit.
local allowed, window, counting, waits = tonumber(ARGV[1]), ARGV[2], ARGV[3] == '1', {}
for i, key in ipairs(KEYS) do
    local count = counting and redis.call('INCR', key) or (tonumber(redis.call('GET', key)) or 0) + 1
    if counting and count == 1 then redis.call('PEXPIRE', key, window) end
    waits[i] = count > allowed and math.max(redis.call('PTTL', key), 1) or 0
end
return waits
