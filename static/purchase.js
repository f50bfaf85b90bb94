/** Path, buy and result. Whatever is lost on the way, it ends on what the server says of this buyer. */
import { askWithProof } from "./challenge.js";
import { ask, backOff, insist, isPassing } from "./common.js";

const MAX_ATTEMPTS = 8;

/**
 * @typedef {object} Standing
 * @property {string} say What to tell the buyer; empty if there is nothing to tell.
 * @property {string} [order] The id of their order.
 * @property {number} [position] On the waitlist.
 * @property {boolean} [signedOut]
 */

/**
 * The buyer's true state. It waits for as long as they are queued.
 * @param {string} sale
 * @param {(say: string) => void} meanwhile
 * @returns {Promise<Standing>}
 */
export async function standing(sale, meanwhile) {
  for (let wait = 0; ; wait = 10) {
    const { status, body } = await insist(`/api/sales/${sale}/result?wait=${wait}`);
    if (status === 401) return { say: "", signedOut: true };
    if (body.status === "rejected") return { say: body.reason };
    if (body.status === "waiting" || body.status === "entered") return { say: body.status, position: body.position };
    if (body.status === "ordered") {
      const { status } = (await insist(`/api/orders/${body.order_id}`)).body;
      return { say: ["cancelled", "expired", "refunded"].includes(status) ? "closed" : (status ?? "unpaid"), order: body.order_id };
    }
    if (body.status !== "queued") return { say: "" };
    meanwhile("queued");
    // A node that is stopping answers a long poll at once.
    if (wait > 0) await backOff(0);
  }
}

/**
 * @param {string} sale
 * @param {{ quantity: number, price: number }} wanted The price is the one on the screen at the click.
 * @param {(say: string) => void} meanwhile
 * @returns {Promise<Standing>}
 */
export async function buy(sale, { quantity, price }, meanwhile) {
  let [path, refusal] = ["", "failed"];
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    let answer = path ? null : await askWithProof("GET", sale, "path", meanwhile);
    path ||= answer?.body.path ?? "";
    if (path || !answer) answer = await ask("POST", `/api/sales/${sale}/buy/${path}?quantity=${quantity}&price=${price}`);
    const { code } = answer.body;
    if (code === "bad_path") path = "";
    if (answer.status === 202) meanwhile("queued");
    if (["sold_out", "not_enough_left", "paused", "ended", "price_changed", "invalid", "account_too_new"].includes(code)) refusal = code;
    // Sending a buy again is safe: there is one order a buyer.
    if (!isPassing(answer) && code !== "bad_path" && code !== "not_started") break;
    if (code !== "not_started") meanwhile("retrying");
    await backOff(attempt, answer.retryAfterMs);
  }
  // Even "sold out" may be the answer to a winner whose first answer was lost.
  const found = await standing(sale, meanwhile);
  return found.order || found.position || found.signedOut || (found.say && refusal === "failed") ? found : { say: refusal };
}
