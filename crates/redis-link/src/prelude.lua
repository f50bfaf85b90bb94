local function now_ms()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Changes with each restart or failover, which is whenever the data may have gone back in time.
local function run_id()
    local info = redis.call('INFO', 'server')
    local _, last = string.find(info, 'run_id:', 1, true)
    return string.sub(info, last + 1, last + 12)
end
