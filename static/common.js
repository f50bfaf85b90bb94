/** What every script needs: requests that never throw, pauses with jitter, and the server's clock. */

/** @typedef {{ status: number, body: Record<string, any>, retryAfterMs: number }} Answer Status 0 means no answer. */

const REQUEST_TIMEOUT_MS = 15_000;

/**
 * @param {string} method
 * @param {string} url
 * @returns {Promise<Answer>}
 */
export async function ask(method, url) {
  try {
    const response = await fetch(url, { method, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    const retryAfterMs = 1000 * (Number(response.headers.get("retry-after")) || 0);
    // A proxy's error page is no JSON, but a success whose body was cut off is no answer.
    const body = await response.json().catch((error) => (response.ok ? Promise.reject(error) : {}));
    return { status: response.status, body, retryAfterMs };
  } catch {
    return { status: 0, body: {}, retryAfterMs: 0 };
  }
}

/** @param {Answer} answer */
export function isPassing({ status }) {
  return status === 0 || status === 429 || status >= 500;
}

/**
 * Waits at least `atLeastMs`, and a random part of a span that doubles with each attempt, so that a crowd spreads out.
 * @param {number} attempt
 * @param {number} [atLeastMs]
 * @returns {Promise<void>}
 */
export function backOff(attempt, atLeastMs = 0) {
  const spanMs = Math.min(400 * 2 ** attempt, 8000);
  return new Promise((resolve) => setTimeout(resolve, atLeastMs + spanMs * (0.25 + 0.75 * Math.random())));
}

/**
 * Asks until the answer is one that asking again would not change.
 * @param {string} url
 * @returns {Promise<Answer>}
 */
export async function insist(url) {
  for (let attempt = 0; ; attempt++) {
    const answer = await ask("GET", url);
    if (!isPassing(answer)) return answer;
    await backOff(attempt, answer.retryAfterMs);
  }
}

/** The server's time when `performance.now()` was zero. The device's own clock is never read. */
let originMs = NaN;

/** Who is looking. `role` is null for a stranger. */
export const visitor = { role: /** @type {string | null} */ (null) };

export async function meetVisitor() {
  const { body } = await insist("/visitor");
  // The stamp is a little old when it arrives, which errs toward pressing after the start and not before it.
  originMs = body.now - performance.now();
  visitor.role = body.role;
}

export const visitorMet = meetVisitor();

/** NaN until the server has told the time. */
export function now() {
  return originMs + performance.now();
}

/**
 * `2d 03:04:05`, or `04:05` in the last hour.
 * @param {number} untilMs
 */
export function countdown(untilMs) {
  const total = Math.max(0, Math.ceil((untilMs - now()) / 1000));
  const [days, hours] = [Math.floor(total / 86_400), Math.floor(total / 3600) % 24];
  const parts = [...(total >= 3600 ? [hours] : []), Math.floor(total / 60) % 60, total % 60];
  const clock = parts.map((part) => String(part).padStart(2, "0")).join(":");
  return days > 0 ? `${days}${document.documentElement.dataset.days} ${clock}` : clock;
}

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
export function all(selector, within = document) {
  return Array.from(within.querySelectorAll(selector));
}

/**
 * Leaves equal text alone, so that a screen reader does not say it again.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
