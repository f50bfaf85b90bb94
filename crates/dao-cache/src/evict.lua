-- Drops groups, or the table's generation and with it every group, and tells the other nodes.
-- KEYS: what to drop. ARGV: the channel and the notice.
for first = 1, #KEYS, 1000 do
    redis.call('UNLINK', unpack(KEYS, first, math.min(first + 999, #KEYS)))
end
redis.call('PUBLISH', ARGV[1], ARGV[2])
