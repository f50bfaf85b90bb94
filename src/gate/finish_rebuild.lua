-- Opens the gate, unless it was lost again since the token was set. ARGV: the channel, the sale and the token.
local current = era()
if redis.call('HGET', gate, 'token') ~= ARGV[3] or string.sub(ARGV[3], 1, #current) ~= current then return end
redis.call('HSET', gate, 'ready', current)
redis.call('HDEL', gate, 'token', 'begun_at')
redis.call('PUBLISH', ARGV[1], 'changed ' .. ARGV[2])
