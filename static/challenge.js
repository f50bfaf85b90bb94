/** Requests that a sale may answer with a challenge. */
import { ask } from "./common.js";

/** A solution is good for some minutes, so a retry does not cost the work again. */
let query = "";

/**
 * Asks, and if the sale wants a proof of work, does the work and asks again.
 * @param {string} method
 * @param {string} sale
 * @param {string} what
 * @param {(say: string) => void} meanwhile
 * @returns {Promise<import("./common.js").Answer>}
 */
export async function askWithProof(method, sale, what, meanwhile) {
  const send = () => ask(method, `/api/sales/${sale}/${what}${query}`);
  const first = await send();
  if (first.body.code !== "challenge_required") return first;
  meanwhile("solving");
  const given = await ask("GET", `/api/sales/${sale}/challenge`);
  if (given.status !== 200) return given;
  const solver = new Worker(new URL("solver.js", import.meta.url), { type: "module" });
  const solution = await new Promise((resolve) => {
    [solver.onmessage, solver.onerror] = [({ data }) => resolve(data), () => resolve(null)];
    solver.postMessage(given.body.parameters);
  });
  solver.terminate();
  query = `?proof=${encodeURIComponent(btoa(JSON.stringify({ challenge: given.body, solution })))}`;
  return send();
}
