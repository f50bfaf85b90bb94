## Everywhere

tab-sales = 活动
tab-goods = 商品
tab-orders = 订单
tab-refunds = 待退款
tab-webhooks = 回调通知
tab-accounts = 账户
save = 保存
edit = 编辑
confirm = 确认
search = 搜索
reason = 原因
made = 时间
total = 金额
none-found = 没有符合条件的结果，请减少筛选条件。
done-saved = 已保存。

## Goods

new-goods = 新建商品
none-goods = 没有商品。先新建商品，再创建活动。
field-name = 名称
field-sku = SKU
field-list-price = 原价
hint-list-price = 单位：{ $value }。
field-description = 描述
field-picture = 图片
hint-picture = JPEG、PNG、GIF 或 WebP，不超过 2 MB，按 4:3 显示。
remove-picture = 移除图片
invalid-sku = 请输入不超过 64 个字符的单行内容。
invalid-price = 请输入金额，如 1299 或 12.99；不要加千位分隔符，小数位数不能超过该币种的规定。
invalid-description = 不能超过 10,000 个字符。
invalid-picture = 请选择不超过 2 MB 的 JPEG、PNG、GIF 或 WebP 文件。
invalid-image_url = 图片地址无效，请重新上传或移除。
sku-taken = 该 SKU 已被其他商品使用。

## Sales

new-sale = 新建活动
none-sales = 还没有活动。先新建商品，再创建活动。
edit-sale = 编辑活动
edit-sale-help = 已有订单的价格和付款期限不变。
field-goods = 商品
hint-goods = 填写商品的 SKU。
field-stock = 库存
field-sale-price = 秒杀价
hint-sale-price = 单位：{ $value }。
field-most = 每人限购
field-starts = 开始时间
hint-starts = 时区：{ $value }。
field-ends = 结束时间
hint-ends = 时区：{ $value }。
field-pay-within = 付款时限（秒）
hint-pay-within = 900 秒即 15 分钟，留空表示不限时。
no-such-goods = 没有这个 SKU 的商品。
invalid-stock = 请输入 0 至 100,000,000 的整数。
invalid-max_per_buyer = 请输入 1 至 10,000 的整数。
invalid-starts_at = 请输入有效的日期和时间，避开夏令时切换的时段。
invalid-ends_at = 结束时间须晚于开始时间，并避开夏令时切换的时段。
invalid-pay_within_seconds = 请输入 1 秒至 90 天，或留空。
stock-in-use = 已保留或售出的数量超过了这个数。

## The dashboard

pause = 暂停
resume = 恢复
export = 导出 CSV
export-sale = 导出整场活动
view-in-shop = 查看前台
stale = 数据未能更新，正在重试…
available = 可售
queued = 排队中
orders-over-time = 订单走势
orders-so-far = 累计 { $value } 单
none-orders = 还没有订单。
refusals = 被拒请求
none-refusals = 还没有被拒的请求。
refusal-not_started = 尚未开始
refusal-ended = 已结束
refusal-paused = 已暂停
refusal-sold_out = 已抢光
refusal-already_bought = 重复购买
refusal-not_enough_left = 数量不足
refusal-price_changed = 价格已变
refusal-bad_path = 路径无效
refusal-rate_limited = 过于频繁
refusal-unavailable = 服务不可用
backlog = 队列
backlog-count = 所有活动共 { $value } 条消息待处理
backlog-unknown = RabbitMQ 没有响应。
books = 对账
books-checking = 正在核对…
books-balance = 账目一致。
books-moving = 订单正在涌入，空闲后将自动对账。
books-differ = 账目不一致，请运行 seckill audit。
restock = 调整库存
field-total-stock = 总库存
hint-total-stock = 包含已售出的数量。
set-stock = 更新库存
stopping = 终止
end-sale = 结束活动
end-sale-help = 结束后无法再抢购，已有订单不受影响。
end-now = 立即结束
cancel-unpaid = 取消全部待付款订单
cancel-unpaid-help = 这些商品会重新上架，请先暂停活动或修正价格。
cancel-them = 确认取消
done-pause = 活动已暂停。
done-resume = 活动已恢复。
done-restock = 库存已更新。
done-end = 活动已结束。
done-cancel-unpaid = 待付款订单已全部取消。

## Orders and money

search-orders = 订单号、账号、支付单号、收货人或电话
sale-number = 活动编号
status = 状态
any = 全部
order = 订单
buyer = 买家
details = 详情
deadline = 付款期限
none-delivery = 尚未填写。
payments = 支付记录
none-payments = 暂无。
payment-applied = 已入账
payment-refund_due = 待退款
payment-refunded = 已退款
webhook-pending = 该订单有尚未送达的回调通知。
history = 变更记录
actions = 操作
action-mark-paid = 标记为已付款
action-help-mark-paid = 用于银行转账等其他方式收到的款项。
action-cancel = 取消订单
action-help-cancel = 商品将重新上架。
action-refund = 退款
action-help-refund = 此操作只记录退款，款项请通过你的支付渠道退回。
refund-restock = 商品重新上架
refunds-help = 这些款项未能入账。请先退回款项，再在此标记。
none-refunds = 没有待退款项。
mark-refunded = 标记已退款
problem-late = 付款太晚
problem-already_paid = 重复付款
problem-wrong_amount = 金额不符
problem-unknown_order = 订单不存在
failed-webhooks = 失败的回调通知
none-webhooks = 没有失败的回调通知。
retry = 立即重试
attempts = 尝试次数
next-attempt = 下次尝试
by-hand = 需手动重试
last-error = 最近错误
done-retry = 正在重新发送。

## Accounts

search-accounts = 编号或账号的开头部分
role = 角色
role-buyer = 买家
role-admin = 管理员
blocked = 已停用
block = 停用账户
block-help = 停用后该账户会在所有设备上退出登录，订单不受影响。
unblock = 恢复账户
reset-password = 重置密码
field-reset-password = 新密码
hint-reset-password = 至少 8 个字符。该账户会在所有设备上退出登录。
