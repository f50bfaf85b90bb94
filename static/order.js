/** An unpaid order's page: Pay saves the address first, and the page shows itself anew when the order changes. */
import { all, backOff, insist } from "./common.js";

const { order } = all("#status")[0].dataset;
const delivery = /** @type {HTMLFormElement} */ (all("#delivery")[0]);
const fields = /** @type {HTMLInputElement[]} */ (all("input, textarea", delivery));
const isUnsaved = () => fields.some((field) => field.value !== field.defaultValue);

for (const pay of all("#pay")) {
  pay.addEventListener("click", async (event) => {
    if (!isUnsaved()) return;
    event.preventDefault();
    const body = new URLSearchParams(fields.map((field) => [field.name, field.value]));
    const saved = await fetch(delivery.action, { method: "POST", body }).catch(() => undefined);
    // Otherwise the form's own way shows what is wrong.
    if (saved?.url.endsWith("done=delivery")) location.assign(`/orders/${order}/pay`);
    else delivery.requestSubmit();
  });
}

for (;;) {
  await backOff(2, 1000);
  if (document.hidden) continue;
  const { status, body } = await insist(`/api/orders/${order}`);
  if (status !== 200) break;
  // Not from under somebody who is typing their address.
  if (body.status !== "unpaid" && !(isUnsaved() && body.status === "paid")) {
    location.replace(`/orders/${order}`);
    break;
  }
}
