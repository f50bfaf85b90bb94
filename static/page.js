/** Every page: the chosen language, the visitor's links, countdowns, and forms that are sent once. */
import { all, countdown, meetVisitor, now, visitor, visitorMet, write } from "./common.js";

const RESEND_AFTER_MS = 10_000;

// A shared page is made without cookies, so it may not be in the language that this visitor chose.
const chosen = document.cookie.match(/(?:^|; )language=(en|zh-CN)/)?.[1];
const address = new URL(location.href);
if (chosen && chosen !== document.documentElement.lang && !address.searchParams.has("lang")) {
  address.searchParams.set("lang", chosen);
  location.replace(address);
}

function tick() {
  for (const link of all("[data-for]")) link.hidden = !link.dataset.for?.includes(visitor.role ?? "stranger");
  for (const timer of all("[data-countdown]")) {
    const untilMs = Number(timer.dataset.countdown);
    write(timer, countdown(untilMs));
    const card = timer.closest(".card");
    if (card && now() >= untilMs) {
      const [badge] = all(".badge", card);
      write(badge, badge.dataset[timer.dataset.then ?? ""] ?? "");
      badge.className = `badge ${timer.dataset.then}`;
      timer.parentElement?.remove();
    }
  }
}

// A second click while a form is on its way would send it twice.
let sentAtMs = -Infinity;
addEventListener("pageshow", () => (sentAtMs = -Infinity));
addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (performance.now() - sentAtMs < RESEND_AFTER_MS) event.preventDefault();
  else sentAtMs = performance.now();
});

await visitorMet;
tick();
setInterval(tick, 250);
// The page's clock can stop while a device sleeps.
document.addEventListener("visibilitychange", () => document.hidden || meetVisitor());
