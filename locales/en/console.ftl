## Everywhere

tab-sales = Sales
tab-goods = Goods
tab-orders = Orders
tab-refunds = Refunds due
tab-webhooks = Webhooks
tab-accounts = Accounts
save = Save
edit = Edit
confirm = Confirm
search = Search
reason = Reason
made = Created
total = Amount
none-found = Nothing matches. Try fewer filters.
done-saved = Saved.

## Goods

new-goods = New goods
none-goods = No goods found. Add some, then put them on sale.
field-name = Name
field-sku = SKU
field-list-price = List price
hint-list-price = In { $value }.
field-description = Description
field-picture = Picture
hint-picture = JPEG, PNG, GIF or WebP, up to 2 MB. It is shown at 4:3.
remove-picture = Remove the picture
invalid-sku = Enter up to 64 characters, on one line.
invalid-price = Enter an amount such as 1299 or 12.99, with no thousands mark and no more decimals than the currency has.
invalid-description = Use at most 10,000 characters.
invalid-picture = Choose a JPEG, PNG, GIF or WebP file of at most 2 MB.
invalid-image_url = The picture's address is not valid. Upload another, or remove it.
sku-taken = Other goods have this SKU.

## Sales

new-sale = New sale
none-sales = No sales yet. Add goods, then a sale for them.
edit-sale = Edit sale
edit-sale-help = Orders that were already made keep their price and deadline.
field-goods = Goods
hint-goods = Their SKU.
field-stock = Stock
field-sale-price = Sale price
hint-sale-price = In { $value }.
field-most = Most per buyer
field-starts = Starts
hint-starts = In { $value }.
field-ends = Ends
hint-ends = In { $value }.
field-pay-within = Seconds to pay
hint-pay-within = 900 is 15 minutes. Leave it empty for no deadline.
no-such-goods = No goods have this SKU.
invalid-stock = Enter a whole number from 0 to 100,000,000.
invalid-max_per_buyer = Enter a whole number from 1 to 10,000.
invalid-starts_at = Enter a date and time that the clocks neither skip nor repeat.
invalid-ends_at = Enter a time after the start that the clocks neither skip nor repeat.
invalid-pay_within_seconds = Enter from 1 second to 90 days, or nothing.
stock-in-use = More units than that are already reserved or sold.

## The dashboard

pause = Pause
resume = Resume
export = Export CSV
export-sale = Export the whole sale
view-in-shop = View in shop
stale = These figures are not updating. Trying again…
available = Available
queued = Queued
orders-over-time = Orders over time
orders-so-far = { $value } so far
none-orders = No orders yet.
refusals = Refusals
none-refusals = Nobody has been turned away.
refusal-not_started = Too early
refusal-ended = Too late
refusal-paused = While paused
refusal-sold_out = Sold out
refusal-already_bought = Already bought
refusal-not_enough_left = Not enough left
refusal-price_changed = Price changed
refusal-bad_path = Bad path
refusal-rate_limited = Too frequent
refusal-unavailable = Unavailable
backlog = Queue
backlog-count = Messages waiting, over all sales: { $value }
backlog-unknown = RabbitMQ does not answer.
books = Books
books-checking = Checking…
books-balance = The books balance.
books-moving = Orders are coming in. The books are checked at the next lull.
books-differ = The books do not balance. Run seckill audit.
restock = Restock
field-total-stock = Total stock
hint-total-stock = Sold units included.
set-stock = Set stock
stopping = Stop
end-sale = End the sale
end-sale-help = Nobody can buy any more. Orders stay as they are.
end-now = End it now
cancel-unpaid = Cancel all unpaid orders
cancel-unpaid-help = Their units go back on sale, so first pause the sale or correct its price.
cancel-them = Cancel them
done-pause = The sale is paused.
done-resume = The sale is running again.
done-restock = The stock is set.
done-end = The sale has ended.
done-cancel-unpaid = The unpaid orders are cancelled.

## Orders and money

search-orders = Order, login, payment, name or phone
sale-number = Sale no.
status = Status
any = Any
order = Order
buyer = Buyer
details = Details
deadline = Pay by
none-delivery = Not given yet.
payments = Payments
none-payments = None.
payment-applied = Applied
payment-refund_due = Refund due
payment-refunded = Refunded
webhook-pending = A webhook about this order is not delivered yet.
history = History
actions = Actions
action-mark-paid = Mark as paid
action-help-mark-paid = For money that came another way, such as a bank transfer.
action-cancel = Cancel the order
action-help-cancel = Its units go back on sale.
action-refund = Refund
action-help-refund = This records the refund. Give the money back through your checkout.
refund-restock = Put its units back on sale
refunds-help = Payments that could not be applied. Give the money back, then mark it here.
none-refunds = No refunds are due.
mark-refunded = Mark refunded
problem-late = Came too late
problem-already_paid = Paid twice
problem-wrong_amount = Wrong amount
problem-unknown_order = No such order
failed-webhooks = Failed webhooks
none-webhooks = No webhook has failed.
retry = Retry now
attempts = Attempts
next-attempt = Next attempt
by-hand = Only by hand
last-error = Last error
done-retry = It is being sent again.

## Accounts

search-accounts = Id, or the start of a login
role = Role
role-buyer = Buyer
role-admin = Admin
blocked = Blocked
block = Block this account
block-help = Blocking signs the account out everywhere. Its orders stay as they are.
unblock = Unblock
reset-password = Reset password
field-reset-password = New password
hint-reset-password = At least 8 characters. The account is signed out everywhere.
