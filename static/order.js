/** An unpaid order's page: it shows itself anew when the payment arrives or the deadline passes. */
import { all, backOff, insist } from "./common.js";

const { order } = all("#status")[0].dataset;

for (;;) {
  await backOff(2, 1000);
  if (document.hidden) continue;
  const { status, body } = await insist(`/api/orders/${order}`);
  if (status !== 200) break;
  // Not from under somebody who is typing their address.
  const isTyping = all("input, textarea").some((field) => field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement ? field.value !== field.defaultValue : false);
  if (body.status !== "unpaid" && !(isTyping && body.status === "paid")) {
    location.replace(`/orders/${order}`);
    break;
  }
}
