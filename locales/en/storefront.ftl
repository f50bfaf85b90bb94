## Every page

skip = Skip to content
nav-shop = Shop
console = Console
my-orders = Orders
account = Account
sign-in = Sign in
other-language = 中文
times-are-in = Times are in { $value }
time-pattern = %-d %b %Y, %H:%M
days-suffix = d
minutes = { $value } min
hours = { $value } h
seconds = { $value } s
more = Show more
see-sales = See the sales

## Sales

sales = Sales
home-title = Good things, briefly
home-lead = A few units, a low price, and one order each.
no-sales = No sales right now
no-sales-help = The next one will appear here, with a countdown.
sale-price = Sale price
list-price = List price
left = [left] of [stock] left
starts-in = Starts in
ends-in = Ends in
state-upcoming = Coming up
state-open = On sale
state-paused = Paused
state-sold_out = Sold out
state-ended = Ended
button-upcoming = Not started yet
button-open = Buy now
button-paused = Paused
button-sold_out = Sold out
button-ended = Sale ended
button-sign-in = Sign in to buy
button-busy = Buying…
quantity = Quantity
rule-one = One per person.
rule-limit = Up to { $value } per person, in one order.
rule-pay = Pay within { $value }, or it goes to someone else.
needs-script = Buying needs JavaScript. Please turn it on and reload.
see-order = See your order
say-queued = You are in the queue, and yours is reserved. One moment…
say-retrying = It is very busy. Still trying…
say-unpaid = You got it! Finish your order to keep it.
say-paid = You got it, and it is paid for.
say-closed = Your order in this sale is closed. It is one order per person.
say-sold_out = Sorry, others were quicker. It is sold out.
say-not_enough_left = Fewer than that are left. Try a smaller quantity.
say-price_changed = The price has just changed, so nothing was bought. Check it and press again.
say-invalid = That is more than one person may buy. Try a smaller quantity.
say-paused = The sale is paused. Stay here; the button comes back by itself.
say-ended = Sorry, the sale has ended.
say-failed = That did not go through, and nothing was bought. Please try again.
say-may-return = Some orders are not paid yet, so some may come back.
say-may-return-at = Some orders are not paid yet, so some may come back, from [time].

## Waitlists and draws

button-join = Join the waitlist
button-enter = Enter the draw
button-working = One moment…
leave-waitlist = Leave the waitlist
draw = Draw
draw-in = Drawn in
draw-record = Download the draw's record
draw-commitment = Fingerprint of the secret seed: { $value }
rule-draw = This is a draw: enter at any time before it closes, with the same chance. Winners get an order to pay, and the others a place on the waitlist.
rule-age = Only for accounts made before { $value }.
say-solving = Your browser is doing a short calculation that keeps bots out. There is nothing for you to do.
say-waiting = You are number [position] on the waitlist. When a unit comes back and it is your turn, you get an order to pay.
say-entered = You are in the draw. Come back when it closes.
say-drawing = Entries have closed. The result will appear here.
say-left = You have left the waitlist.
say-waitlist_closed = Sorry, the sale is over, and no unit will come to you.
say-account_too_new = Sorry, your account is too new for this sale.
say-not_sold_out = A unit has just come back. Press again to buy it.
say-entry = Your entry is [entry].
say-rank = Your rank in the draw is [rank]. Your entry is [entry].

## Accounts

register = Create account
have-account = Have an account?
no-account = New here?
sign-out = Sign out
signed-in-as = Signed in as { $value }.
change-password = Change password
field-login = Name, e-mail or phone
field-password = Password
field-first-password = Password
hint-first-password = At least 8 characters.
field-current-password = Current password
field-new-password = New password
hint-new-password = At least 8 characters. Your other devices will be signed out.
invalid-login = Enter up to 254 characters, on one line.
invalid-password = Use from 8 to 256 characters.
invalid-new_password = Use from 8 to 256 characters.
invalid-current_password = That is not your current password.
login-taken = That one is taken. Sign in, or choose another.
wrong-login = The login or the password is wrong.
too-many-attempts = Too many attempts. Please wait a few minutes.
account-blocked = This account is blocked.
done-signed-out = You are signed out.
done-nothing = You were signed out, so nothing was changed. Sign in and try again.
done-password = Your password is changed.

## Orders

no-orders = No orders yet
order-number = Order { $value }
status-unpaid = Unpaid
status-paid = Paid
status-cancelled = Cancelled
status-expired = Expired
status-refunded = Refunded
about-paid = Thank you. Your payment has arrived.
about-cancelled = This order was cancelled, and its goods went back on sale.
about-expired = This order was not paid in time, and its goods went back on sale.
about-refunded = This order was refunded.
pay-by = Pay by { $value }
pay = Pay { $value }
pay-elsewhere = This shop takes payment outside this site. Quote your order number when you pay.
cancel-order = Cancel this order
cancel-warning = It goes back on sale at once, and you cannot buy in this sale again.
cancel-confirm = Yes, cancel it
delivery = Delivery
delivery-missing = Tell us where to send it. There is no race for this part.
field-recipient = Name
field-phone = Phone
field-address = Address
invalid-name = Enter a name that fits on one line.
invalid-phone = Enter a phone number of up to 40 characters.
invalid-address = Enter an address of up to 500 characters.
save-delivery = Save delivery details
done-delivery = Your delivery details are saved.
test-checkout = Test checkout
test-checkout-help = This is a demo. No money is taken.
test-pay = Pretend to pay
test-back = Back to the order

## Errors

error-not-found = Nothing here
help-not-found = The link may be mistyped, or belong to another account.
error-forbidden = Not allowed
help-forbidden = This account may not do that, or the request did not come from this site.
error-rate-limited = A little too fast
help-rate-limited = Wait a minute, then go back and try again.
error-unavailable = Back in a moment
help-unavailable = We are very busy. Your orders are safe; reload in a few seconds.
error-invalid = That could not be read
help-invalid = Go back, check what you entered, and try again.
error-changed = That has changed meanwhile
help-changed = Go back and reload to see how things stand now.
