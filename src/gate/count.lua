-- Counts requests in windows that begin with their subject's first one.
-- KEYS: two hashes from subject to "end:count". Each window's length, the newer takes the older's place, so a count
-- lives at least as long as its window, and a batch costs a few commands instead of two for each request.
-- ARGV: the count allowed, the window in ms, 1 to count or 0 only to look, then a subject for each request.
-- Returns for each request 0, or the ms until its window ends if it is over the limit.
local newer, older = KEYS[1], KEYS[2]
local allowed, window, counting, now = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1', now_ms()
-- A short window is over before a restart or a failover is, so its counts need no disk and no replica.
if window <= 5000 then redis.set_repl(redis.REPL_NONE) end

local since = tonumber(redis.call('HGET', newer, 'since'))
if since and now - since >= window then
    redis.call('UNLINK', older)
    redis.call('RENAME', newer, older)
    since = nil
end
if not since then
    redis.call('HSET', newer, 'since', now)
    redis.call('PEXPIRE', newer, 2 * window)
end

local in_newer = redis.call('HMGET', newer, unpack(ARGV, 4))
local in_older = redis.call('EXISTS', older) == 1 and redis.call('HMGET', older, unpack(ARGV, 4)) or {}
local first = string.format('%.0f:1', now + window)
local waits, written, writes, n = {}, {}, {}, 0
for i = 1, #ARGV - 3 do
    local subject = ARGV[i + 3]
    local stored, counted = written[subject] or in_newer[i] or in_older[i], first
    waits[i] = 0
    if stored then
        local ends, count = string.match(stored, '(%d+):(%d+)')
        if ends - now > 0 then
            waits[i] = tonumber(count) >= allowed and ends - now or 0
            counted = ends .. ':' .. (count + 1)
        end
    end
    if counting and waits[i] == 0 then
        written[subject], writes[n + 1], writes[n + 2], n = counted, subject, counted, n + 2
    end
end
if #writes > 0 then redis.call('HSET', newer, unpack(writes)) end
return waits
