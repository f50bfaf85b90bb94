-- One Redis round trip a request: each script reads the session, counts the access limit and acts.
local redis = require "nginx.redis"
local sold_out = ngx.shared.sold_out

local guard = [[
local sale, buyer = ARGV[1], redis.call('GET', 'session:' .. ARGV[2])
if not buyer then return {401, 'unauthenticated'} end
local function limited(action)
    local key = 'limit:' .. action .. buyer
    local count = redis.call('INCR', key)
    if count == 1 then redis.call('EXPIRE', key, 5) end
    return count > 5
end
]]
local scripts = {
    path = guard .. [[
if limited('path') then return {429, 'rate_limited'} end
redis.call('SET', 'path:' .. sale .. ':' .. buyer, ARGV[3], 'EX', 60)
return {200, '{"path":"' .. ARGV[3] .. '"}'}]],
    buy = guard .. [[
if redis.call('GET', 'path:' .. sale .. ':' .. buyer) ~= ARGV[3] then return {403, 'bad_path'} end
if redis.call('HEXISTS', 'result:' .. sale, buyer) == 1 then return {409, 'already_bought'} end
if tonumber(redis.call('GET', 'stock:' .. sale)) < 1 then return {409, 'sold_out'} end
redis.call('DECR', 'stock:' .. sale)
redis.call('HSET', 'result:' .. sale, buyer, 0)
redis.call('XADD', 'orders', '*', 'sale', sale, 'buyer', buyer)
return {202, '{"status":"queued"}'}]],
    result = guard .. [[
local order = redis.call('HGET', 'result:' .. sale, buyer)
local status = ({[false] = 'none', ['0'] = 'queued', ['-1'] = 'rejected'})[order]
if status then return {200, '{"status":"' .. status .. '"}'} end
return {200, '{"status":"ordered","order_id":"' .. order .. '"}'}]],
}
local loaded = {}

local function answer(status, body)
    if status >= 400 then body = '{"code":"' .. body .. '"}' end
    ngx.status = status
    ngx.header.content_length = #body
    ngx.print(body)
end

function Sale()
    local sale, action, path = ngx.var.uri:match("^/api/sales/(%d+)/(%a+)/?(.*)")
    if not scripts[action] then return answer(404, "not_found") end
    if action ~= "result" and sold_out:get(sale) then return answer(409, "sold_out") end
    if action == "path" then path = ngx.var.request_id end

    local store = redis:new()
    assert(store:connect("127.0.0.1", REDIS_PORT, { pool_size = 512 }))
    -- A connection from the pool has signed in already.
    if store:get_reused_times() == 0 then assert(store:auth(REDIS_PASSWORD)) end
    loaded[action] = loaded[action] or assert(store:script("load", scripts[action]))
    local token = (ngx.var.http_authorization or ""):sub(8)
    local reply = assert(store:evalsha(loaded[action], 0, sale, token, path))
    store:set_keepalive(60000)
    if reply[2] == "sold_out" then sold_out:set(sale, true) end
    answer(reply[1], reply[2])
end
