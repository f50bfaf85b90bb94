-- Adds to a sale's counts of refusals. KEYS: their hash. ARGV: its lifetime in seconds, then a reason and a count for each.
for i = 2, #ARGV, 2 do redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1]) end
redis.call('EXPIRE', KEYS[1], ARGV[1])
