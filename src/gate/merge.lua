-- Brings what the ledger says into the gate. Safe in any order and any number of times.
-- ARGV: the channel and the sale; the range (from, to] of sequence numbers that this completes; the terms' version
-- and their values; news of the orders, or nothing; the number of settled batches and their ids; then a buyer and a state
-- for each outcome.
local channel, sale, from, to, version = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local news, first_settled = ARGV[6 + #TERMS], 8 + #TERMS
local first_outcome = first_settled + ARGV[first_settled - 1]

local settled = first_outcome > first_settled
    and redis.call('HDEL', outbox, unpack(ARGV, first_settled, first_outcome - 1)) or 0
local stored = redis.call('HMGET', gate, 'seq', 'version', unpack(TERMS))
local seq = tonumber(stored[1])
-- Without a gate there is nothing to keep in step: its rebuild reads the ledger afresh.
if not seq then return end
if settled > 0 then redis.call('HINCRBY', gate, 'batches', -settled) end

local changed = false
if version > tonumber(stored[2]) then
    for i = 1, #TERMS do changed = changed or stored[2 + i] ~= ARGV[5 + i] end
    set_terms(5)
end

local find, ORDERED, QUEUED = string.find, string.byte('oq', 1, 2)
local function units(state) return state and tonumber(string.match(state, '%d+')) or 0 end
local function attempt(state) return string.match(state, '%d+$') end

-- An order replaces anything but itself, and can then only give its units up. A rejection ends only its own attempt.
local function rises(old, new)
    if not old then return true end
    if string.byte(old) == ORDERED then return string.byte(new) == ORDERED and units(new) < units(old) end
    return string.byte(new) == ORDERED or (string.byte(old) == QUEUED and attempt(old) == attempt(new))
end

local moved, last_old, fulfilled = 0, false, false
for first = first_outcome, #ARGV, 2000 do
    local buyers, writes, written, n = {}, {}, {}, 0
    for i = 1, math.min(1000, (#ARGV - first + 1) / 2) do buyers[i] = ARGV[first + 2 * i - 2] end
    local states = redis.call('HMGET', gate, unpack(buyers))
    for i = 1, #buyers do
        local buyer = buyers[i]
        local old, new = written[buyer] or states[i], ARGV[first + 2 * i - 1]
        -- Nearly always a batch's buyers share one state and get just their units, which takes no parsing to see.
        if old ~= last_old then
            last_old, fulfilled = old, old and string.byte(old) == QUEUED and 'o' .. units(old) .. ':'
        end
        local is_usual = fulfilled and find(new, fulfilled, 1, true) == 1
        if is_usual or rises(old, new) then
            if not is_usual then moved = moved + units(new) - units(old) end
            written[buyer], writes[n + 1], writes[n + 2], n = new, buyer, new, n + 2
        end
    end
    if #writes > 0 then redis.call('HSET', gate, unpack(writes)) end
end
if moved ~= 0 then redis.call('HINCRBY', gate, 'held', moved) end

-- A transaction that overtook an earlier one is remembered until the gap closes.
if from > seq and to > from then
    redis.call('HSET', gate, 'ahead:' .. to, 1)
elseif to > seq and from <= seq then
    if to - seq <= 10000 then
        for passed = seq + 2, to do redis.call('HDEL', gate, 'ahead:' .. passed) end
    end
    while redis.call('HDEL', gate, 'ahead:' .. (to + 1)) == 1 do to = to + 1 end
    redis.call('HSET', gate, 'seq', to)
end
if news ~= '' then redis.call('PUBLISH', channel, news) end
redis.call('PUBLISH', channel, ((changed or moved ~= 0) and 'changed ' or 'settled ') .. sale)
