local function now_ms()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Changes with each restart or promotion, which is whenever the data may have gone back in time.
local function era()
    local info = redis.call('INFO', 'replication')
    -- A replica has its primary's id and may lag. The error makes the link look for the primary.
    if not string.find(info, 'role:master', 1, true) then error(redis.error_reply('READONLY this is a replica')) end
    local _, last = string.find(info, 'master_replid:', 1, true)
    return string.sub(info, last + 1, last + 12)
end
