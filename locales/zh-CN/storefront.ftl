## Every page

skip = 跳到正文
nav-shop = 商店
console = 后台
my-orders = 订单
account = 账户
sign-in = 登录
other-language = English
times-are-in = 时间均按 { $value } 时区显示
time-pattern = %Y年%-m月%-d日 %H:%M
days-suffix = 天
minutes = { $value } 分钟
hours = { $value } 小时
seconds = { $value } 秒
more = 查看更多
see-sales = 去看看秒杀

## Sales

sales = 限时秒杀
home-title = 好物限时抢
home-lead = 数量有限，每人限购一单。
no-sales = 暂时没有秒杀活动
no-sales-help = 下一场活动会在这里显示倒计时。
sale-price = 秒杀价
list-price = 原价
left = 剩余 [left] / [stock] 件
starts-in = 距开始
ends-in = 距结束
state-upcoming = 即将开始
state-open = 抢购中
state-paused = 已暂停
state-sold_out = 已抢光
state-ended = 已结束
button-upcoming = 尚未开始
button-open = 立即抢购
button-paused = 已暂停
button-sold_out = 已抢光
button-ended = 活动已结束
button-sign-in = 登录后抢购
button-busy = 抢购中…
quantity = 数量
rule-one = 每人限购一件。
rule-limit = 每人限购一单，最多 { $value } 件。
rule-pay = 请在 { $value }内付款，逾期将重新上架。
needs-script = 抢购需要 JavaScript，请开启后刷新页面。
see-order = 查看订单
say-queued = 已为你保留，正在排队生成订单，请稍候…
say-retrying = 人有点多，正在为你重试…
say-unpaid = 恭喜，抢到了！请尽快完成订单。
say-paid = 你已抢到并完成付款。
say-closed = 你在本场活动的订单已关闭，每人限购一单。
say-sold_out = 很遗憾，已被抢光。
say-not_enough_left = 剩余数量不足，请减少数量后再试。
say-price_changed = 价格刚刚发生变化，本次未下单。请确认价格后再试。
say-invalid = 超出了每人限购数量，请减少数量后再试。
say-paused = 活动已暂停，恢复后按钮会自动可用。
say-ended = 很遗憾，活动已结束。
say-failed = 没有抢购成功，也未产生订单，请再试一次。
say-may-return = 还有订单未付款，仍有机会。
say-may-return-at = 还有订单未付款，最早 [time] 可能有货回流。

## Waitlists and draws

button-join = 加入候补
button-enter = 参与抽签
button-working = 请稍候…
leave-waitlist = 退出候补
draw = 抽签
draw-in = 距开奖
draw-record = 下载抽签记录
draw-commitment = 保密种子的指纹：{ $value }
rule-draw = 本场为抽签：截止前任何时间参与，机会都相同。中签者获得待付款订单，其余按名次候补。
rule-age = 仅限 { $value } 之前注册的账号。
say-solving = 浏览器正在进行一次简短的计算以防范机器人，您无需任何操作。
say-waiting = 您是候补第 [position] 位。有名额退回且轮到您时，会为您生成待付款订单。
say-entered = 您已参与抽签，请在截止后回来查看。
say-drawing = 报名已截止，结果将在这里显示。
say-left = 您已退出候补。
say-waitlist_closed = 抱歉，活动已结束，不会再有名额轮到您。
say-account_too_new = 抱歉，您的账号注册时间太晚，不能参加本场活动。
say-not_sold_out = 刚有名额退回，请再点一次购买。
say-entry = 您的抽签码是 [entry]。
say-rank = 您的抽签名次是第 [rank] 名，抽签码是 [entry]。

## Accounts

register = 注册
have-account = 已有账户？
no-account = 还没有账户？
sign-out = 退出登录
signed-in-as = 当前账户：{ $value }
change-password = 修改密码
field-login = 用户名、邮箱或手机号
field-password = 密码
field-first-password = 密码
hint-first-password = 至少 8 个字符。
field-current-password = 当前密码
field-new-password = 新密码
hint-new-password = 至少 8 个字符。其他设备将退出登录。
invalid-login = 请输入不超过 254 个字符的单行内容。
invalid-password = 密码须为 8 至 256 个字符。
invalid-new_password = 密码须为 8 至 256 个字符。
invalid-current_password = 当前密码不正确。
login-taken = 该账号已被注册，请直接登录或换一个。
wrong-login = 账号或密码不正确。
too-many-attempts = 尝试次数过多，请几分钟后再试。
account-blocked = 该账户已被停用。
done-signed-out = 你已退出登录。
done-nothing = 登录已失效，刚才的操作未生效。请登录后重试。
done-password = 密码已修改。

## Orders

no-orders = 还没有订单
order-number = 订单 { $value }
status-unpaid = 待付款
status-paid = 已付款
status-cancelled = 已取消
status-expired = 已过期
status-refunded = 已退款
about-paid = 已收到你的付款，谢谢。
about-cancelled = 订单已取消，商品已重新上架。
about-expired = 订单未按时付款，商品已重新上架。
about-refunded = 订单已退款。
pay-by = 请在 { $value } 前付款
pay = 付款 { $value }
pay-elsewhere = 本店在站外收款，付款时请注明订单号。
cancel-order = 取消订单
cancel-warning = 商品将立即重新上架，你不能再参加本场活动。
cancel-confirm = 确认取消
delivery = 收货信息
delivery-missing = 请填写收货信息，这一步不用抢。
field-recipient = 收货人
field-phone = 电话
field-address = 地址
invalid-name = 请填写名称，且不要换行。
invalid-phone = 请填写不超过 40 个字符的电话号码。
invalid-address = 请填写不超过 500 个字符的地址。
save-delivery = 保存收货信息
done-delivery = 收货信息已保存。
test-checkout = 测试收银台
test-checkout-help = 这只是演示，不会真实扣款。
test-pay = 模拟付款
test-back = 返回订单

## Errors

error-not-found = 页面不存在
help-not-found = 链接可能有误，或属于其他账户。
error-forbidden = 没有权限
help-forbidden = 当前账户无权执行此操作，或请求并非来自本站。
error-rate-limited = 操作太频繁
help-rate-limited = 请稍等一分钟，再返回重试。
error-unavailable = 请稍后再试
help-unavailable = 系统繁忙，你的订单不受影响，请几秒后刷新。
error-invalid = 请求有误
help-invalid = 请返回检查填写的内容后重试。
error-changed = 状态已变化
help-changed = 请返回并刷新，查看最新状态。
