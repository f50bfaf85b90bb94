/** Solves an ALTCHA v2 challenge. It runs as a worker, so the page stays alive meanwhile. */

/** @param {string} hex */
const bytes = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** @param {MessageEvent<{ nonce: string, salt: string, cost: number, keyLength: number, keyPrefix: string }>} event */
onmessage = async ({ data: { nonce, salt, cost, keyLength, keyPrefix } }) => {
  const password = Uint8Array.from([...bytes(nonce), 0, 0, 0, 0]);
  const recipe = { name: "PBKDF2", hash: "SHA-256", salt: bytes(salt), iterations: cost };
  try {
    for (let counter = 0; ; counter++) {
      new DataView(password.buffer).setUint32(password.length - 4, counter);
      const material = await crypto.subtle.importKey("raw", password, "PBKDF2", false, ["deriveBits"]);
      const key = new Uint8Array(await crypto.subtle.deriveBits(recipe, material, 8 * keyLength));
      const derivedKey = Array.from(key, (byte) => byte.toString(16).padStart(2, "0")).join("");
      if (derivedKey.startsWith(keyPrefix)) return postMessage({ counter, derivedKey });
    }
  } catch {
    // Browsers have no `crypto.subtle` on plain HTTP.
    postMessage(null);
  }
};
