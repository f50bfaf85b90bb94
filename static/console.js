/** Keeps the parts of the dashboard fresh. The server renders them, so their text is already escaped. */
import { all } from "./common.js";

const TIMEOUT_MS = 20_000;
const failing = new Set();

/** @param {HTMLElement} part */
async function refresh(part) {
  if (!document.hidden) {
    try {
      const url = `${part.dataset.refresh}?lang=${document.documentElement.lang}`;
      const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (!response.ok) throw new Error(response.statusText);
      part.innerHTML = await response.text();
      failing.delete(part);
    } catch {
      failing.add(part);
    }
    all("#stale")[0].hidden = failing.size === 0;
  }
  setTimeout(refresh, Number(part.dataset.everyMs), part);
}

all("[data-refresh]").forEach(refresh);
