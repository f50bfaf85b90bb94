-- Reserves units for a batch of buyers, and notes the batch in the outbox.
-- ARGV: the channel, the sale, the batch's id, the price that the buyers saw or nothing,
-- then a buyer and a quantity for each attempt.
-- Returns nil if the gate is closed; else a letter for each attempt, the units left and the outbox entry.
local channel, sale, batch, seen_price = unpack(ARGV, 1, 4)
local ready, price, stock, most, starts_at, ends_at, paused, held, seq, shut_until = unpack(redis.call(
    'HMGET', gate, 'ready', 'price', 'stock', 'max_per_buyer', 'starts_at', 'ends_at', 'paused', 'held', 'seq', 'shut_until'))
-- A client may send a script again after a dropped connection. The first run's entry is left to the relay.
if ready ~= era() or redis.call('HEXISTS', outbox, batch) == 1 then return false end

local count, now, left = (#ARGV - 4) / 2, now_ms(), stock - held
if tonumber(seq) < tonumber(shut_until) then left = 0 end
local shut = (now >= tonumber(ends_at) and 'E') or (now < tonumber(starts_at) and 'N') or (paused == '1' and 'P')
    or (seen_price ~= '' and seen_price ~= price and 'C')
if shut then return { string.rep(shut, count), left, false } end

local buyers = {}
for i = 1, count do buyers[i] = ARGV[2 * i + 3] end
local states = redis.call('HMGET', gate, unpack(buyers))

local REJECTED, before = string.byte('r'), left
local verdicts, taken, writes, entries, n = {}, {}, {}, {}, 0
-- Most buyers want what the one before them did, and joining strings is slow.
local wanted, quantity, queued
most = tonumber(most)
for i = 1, count do
    local buyer, state = buyers[i], states[i]
    if ARGV[2 * i + 4] ~= wanted then
        wanted = ARGV[2 * i + 4]
        quantity, queued = tonumber(wanted), 'q' .. wanted .. ':' .. batch
    end
    if taken[buyer] or (state and string.byte(state) ~= REJECTED) then
        verdicts[i] = 'B'
    elseif quantity > most then
        verdicts[i] = 'Q'
    elseif quantity > left then
        verdicts[i] = left > 0 and 'L' or 'S'
    else
        verdicts[i], taken[buyer], left = 'A', true, left - quantity
        n = n + 1
        writes[2 * n - 1], writes[2 * n] = buyer, queued
        entries[n] = buyer .. ',' .. wanted
    end
end
if n == 0 then return { table.concat(verdicts), left, false } end

local entry = string.format('{"id":%s,"sale":%s,"price":%s,"reserved_at_ms":%.0f,"buyers":[[', batch, sale, price, now)
    .. table.concat(entries, '],[') .. ']]}'
redis.call('HSET', outbox, batch, entry)
redis.call('HSET', gate, 'held', held + before - left, unpack(writes))
redis.call('HINCRBY', gate, 'batches', 1)
if left == 0 then redis.call('PUBLISH', channel, 'changed ' .. sale) end
return { table.concat(verdicts), left, entry }
