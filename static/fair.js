/** Joining and leaving a waitlist, and entering a draw. Each is safe to send again. */
import { askWithProof } from "./challenge.js";
import { ask, backOff, insist, isPassing } from "./common.js";
import { standing } from "./purchase.js";

const MAX_ATTEMPTS = 8;
const REFUSALS = ["paused", "ended", "account_too_new", "not_sold_out"];

/**
 * @param {string} sale
 * @param {"waitlist" | "entry"} what
 * @param {(say: string) => void} meanwhile
 * @returns {Promise<import("./purchase.js").Standing>}
 */
export async function signUp(sale, what, meanwhile) {
  let code = "";
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const answer = await askWithProof("POST", sale, what, meanwhile);
    code = answer.body.code;
    if (!isPassing(answer) && code !== "not_started") break;
    meanwhile("retrying");
    await backOff(attempt, answer.retryAfterMs);
  }
  const found = await standing(sale, meanwhile);
  return found.order || found.signedOut || ["waiting", "entered"].includes(found.say) ? found : { say: REFUSALS.includes(code) ? code : "failed" };
}

/**
 * @param {string} sale
 * @returns {Promise<import("./purchase.js").Standing>}
 */
export async function leave(sale) {
  await ask("DELETE", `/api/sales/${sale}/waitlist`);
  const found = await standing(sale, () => {});
  return found.order || found.position ? found : { say: "left" };
}

/**
 * Empty for a buyer who has not entered.
 * @param {string} sale
 * @returns {Promise<{ entry?: string, rank?: number }>}
 */
export async function entryOf(sale) {
  return (await insist(`/api/sales/${sale}/entry`)).body;
}
