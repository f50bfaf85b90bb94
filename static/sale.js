/** The sale page: its countdown, its live stock and its button. */
import { all, backOff, countdown, now, visitor, visitorMet, write } from "./common.js";
import { entryOf, leave, signUp } from "./fair.js";
import { buy, standing } from "./purchase.js";

const [root, badge, timer, timerLabel, timerValue, form, outcome, returning, orderLink, left, price] = [
  "#sale", "#state", "#timer", "#timer-label", "#timer-value", "#buy", "#outcome", "#returning", "#order", "[data-left]",
  ".price strong",
].map((selector) => all(selector)[0]);
const [leaveButton, entryNote] = [all("#leave")[0], all("#entry")[0]];
const button = /** @type {HTMLButtonElement} */ (all("#button")[0]);
const bar = /** @type {HTMLProgressElement} */ (all("progress")[0]);
const quantity = /** @type {HTMLInputElement | undefined} */ (all("#quantity")[0]);
const texts = /** @type {HTMLTemplateElement} */ (all("#texts")[0]).content;
const { id = "", signIn = "", zone } = root.dataset;
const isDraw = root.dataset.mode === "draw";
const { lang } = document.documentElement;
const [numbers, times] = [new Intl.NumberFormat("en"), new Intl.DateTimeFormat(lang, { dateStyle: "medium", timeStyle: "short", timeZone: zone })];
const otherTabs = new BroadcastChannel(`sale-${id}`);

let sale = {
  paused: root.dataset.paused === "true",
  available: Number(root.dataset.available),
  stock: Number(root.dataset.stock),
  startsAt: Number(root.dataset.startsAt),
  endsAt: Number(root.dataset.endsAt),
  price: Number(root.dataset.price),
  priceText: price.textContent ?? "",
  most: Number(root.dataset.most),
  mayReturn: false,
  returnsAt: /** @type {number | null} */ (null),
};
/** @type {import("./purchase.js").Standing} */
let mine = { say: "" };
/** @type {{ entry?: string, rank?: number }} */
let entry = {};
let busy = false;
let shownState = "";
/** @type {string | null} */
let shownAction = null;

/** @param {string} key */
const text = (key) => texts.getElementById(key)?.textContent ?? "";

/** By the clock, so that the button comes on at the very start and not at the next event. */
function state() {
  if (now() >= sale.endsAt) return "ended";
  if (now() < sale.startsAt) return "upcoming";
  return sale.paused ? "paused" : sale.available > 0 ? "open" : "sold_out";
}

/** What the button does now, if anything. */
function action() {
  const current = state();
  if (isDraw) return current === "open" || current === "sold_out" ? "enter" : null;
  return current === "open" ? "open" : current === "sold_out" ? "join" : null;
}

const isPending = () => mine.say === "waiting" || mine.say === "entered";

function render() {
  const current = state();
  // A refusal is out of date once the sale is open again.
  if (current === "open" && shownState !== "open" && shownState && !mine.order && !isPending() && !busy) mine = { say: "" };
  [shownState, shownAction] = [current, action()];
  write(badge, text(`state-${current}`));
  badge.className = `badge ${current}`;
  write(price, sale.priceText);
  // The saving was worked out for the price that the page came with.
  for (const saving of all(".off")) saving.hidden = sale.price !== Number(root.dataset.price);
  if (quantity) quantity.max = String(sale.most);
  Object.assign(bar, { max: sale.stock || 1, value: sale.available });
  write(left, (left.dataset.left ?? "").replace("[left]", numbers.format(sale.available)).replace("[stock]", numbers.format(sale.stock)));
  timer.hidden = current === "ended";
  write(timerLabel, text(current === "upcoming" ? "starts-in" : isDraw ? "draw-in" : "ends-in"));
  write(timerValue, countdown(current === "upcoming" ? sale.startsAt : sale.endsAt));

  const mustSignIn = !visitor.role && current !== "ended";
  write(button, text(`button-${mustSignIn ? "sign-in" : busy ? (action() === "open" ? "busy" : "working") : (action() ?? current)}`));
  // While busy it stays enabled, or it would lose the keyboard's focus.
  button.disabled = !mustSignIn && !busy && !action();
  button.ariaDisabled = busy ? "true" : null;
  const hadFocus = document.activeElement === button;
  form.hidden = Boolean(mine.order) || isPending();
  leaveButton.hidden = mine.say !== "waiting";
  if (mine.say === "waiting" && hadFocus) leaveButton.focus();
  orderLink.hidden = !mine.order;
  if (mine.order) orderLink.setAttribute("href", `/orders/${mine.order}`);
  if (mine.order && hadFocus) orderLink.focus();

  outcome.hidden = !mine.say;
  outcome.className = ["unpaid", "paid", "entered"].includes(mine.say) ? "note good" : "note";
  const say = mine.say === "entered" && current === "ended" ? "drawing" : mine.say;
  write(outcome, text(`say-${say}`).replace("[position]", numbers.format(mine.position ?? 0)));
  entryNote.hidden = !entry.entry;
  write(entryNote, text(entry.rank ? "say-rank" : "say-entry").replace("[entry]", entry.entry ?? "").replace("[rank]", numbers.format(entry.rank ?? 0)));
  returning.hidden = !(current === "sold_out" && sale.mayReturn && !mine.order);
  write(returning, sale.returnsAt ? text("say-may-return-at").replace("[time]", times.format(sale.returnsAt)) : text("say-may-return"));
}

/** @param {string} say */
function meanwhile(say) {
  mine = { say };
  render();
}

let turn = 0;

/** Only the latest question's answer counts, so a slow look cannot undo a purchase. */
async function look() {
  if (busy || !visitor.role) return;
  const myTurn = ++turn;
  const found = await standing(id, (say) => myTurn === turn && meanwhile(say));
  if (myTurn !== turn) return;
  if (found.signedOut) visitor.role = null;
  if (found.say || mine.say === "queued" || isPending()) mine = found;
  render();
  if (isDraw && mine.say && !entry.rank && (!entry.entry || mine.say !== "entered")) entry = await entryOf(id);
}

/** The nearer a buyer is to the front, the more often they look. An entry waits for the close. */
async function keepLooking() {
  if (!document.hidden && (mine.say === "waiting" || (mine.say === "entered" && state() === "ended"))) await look();
  setTimeout(keepLooking, Math.min(1000 + 20 * (mine.position ?? 150), 20_000) * (0.75 + Math.random() / 2));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!visitor.role) return location.assign(signIn);
  if (busy) return;
  [busy, turn] = [true, turn + 1];
  // What the button said when it was pressed, whatever has happened since.
  const wanted = shownAction;
  meanwhile("");
  if (wanted === "open") mine = await buy(id, { quantity: quantity?.valueAsNumber ?? 1, price: sale.price }, meanwhile);
  else mine = await signUp(id, isDraw ? "entry" : "waitlist", meanwhile);
  if (isDraw && isPending()) entry = await entryOf(id);
  if (mine.say === "price_changed") listen();
  busy = false;
  if (mine.signedOut) return location.assign(signIn);
  otherTabs.postMessage("bought");
  render();
});

leaveButton.addEventListener("click", async () => {
  turn++;
  mine = await leave(id);
  otherTabs.postMessage("left");
  render();
  (mine.order ? orderLink : button).focus();
});

/** @type {EventSource | undefined} */
let events;

/** A hidden tab gives up its connection: a browser has only six for a site. */
function listen(attempt = 0) {
  events?.close();
  if (document.hidden) return;
  const source = (events = new EventSource(`/sales/${id}/live`));
  source.onmessage = ({ data }) => {
    [sale, attempt] = [JSON.parse(data), 0];
    render();
  };
  source.onerror = async () => {
    source.close();
    await backOff(attempt + 2);
    if (events === source) listen(attempt + 1);
  };
}

await visitorMet;
render();
setInterval(render, 50);
listen();
look();
keepLooking();
otherTabs.onmessage = look;
// An unpaid order can expire, or be paid or cancelled elsewhere.
setInterval(() => mine.say === "unpaid" && !document.hidden && look(), 8000 + 4000 * Math.random());
document.addEventListener("visibilitychange", () => {
  listen();
  if (!document.hidden) look();
});
