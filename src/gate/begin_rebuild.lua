-- Marks a closed gate as being rebuilt. ARGV: a random word, and for how many ms a rebuild is left to whoever began it.
-- Returns the rebuild's token, or nil if there is nothing to do.
local ready, token, begun_at = unpack(redis.call('HMGET', gate, 'ready', 'token', 'begun_at'))
local current, now = era(), now_ms()
if ready == current then return false end
if not token or string.sub(token, 1, #current) ~= current then
    token = current .. ARGV[1]
elseif now - begun_at < tonumber(ARGV[2]) then
    return false
end
redis.call('HSET', gate, 'token', token, 'begun_at', now, 'batches', redis.call('HLEN', outbox))
redis.call('HSETNX', gate, 'seq', 0)
redis.call('HSETNX', gate, 'held', 0)
redis.call('HSETNX', gate, 'version', -1)
return token
