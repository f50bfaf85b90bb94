// A shop from `seckill dev`, and people with browsers. Every page that they see is checked for faults.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
export const PASSWORD = "correct horse";

export async function openShop(settings) {
  const dir = mkdtempSync(join(tmpdir(), "seckill-browser-"));
  const env = { PATH: process.env.PATH, RUST_LOG: "warn", ...settings };
  const words = ["dev", "--dir", dir, "--listen", "127.0.0.1:0"];
  const server = spawn(process.env.SECKILL ?? "target/debug/seckill", words, { env, stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => server.kill());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  const url = await new Promise((resolve, reject) => {
    createInterface(server.stdout).on("line", (line) => line.includes("selling at") && resolve(line.split(" ").at(-1)));
    server.on("exit", () => reject(new Error("seckill dev did not start")));
  });
  const places = process.env.PATH.split(delimiter).flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? places.find(existsSync);
  assert.ok(executablePath, "no Chromium: run scripts/test");
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  const faults = [];

  /** A person with a browser of their own. `expected` matches the failed requests that their test provokes. */
  async function person(options = {}, expected = /^$/) {
    const context = await browser.newContext({ baseURL: url, viewport: { width: 390, height: 844 }, locale: "en-GB", ...options });
    context.setDefaultTimeout(20_000);
    context.on("weberror", (error) => faults.push(String(error.error())));
    context.on("console", (message) => {
      if (message.type() === "error" && !expected.test(message.text())) faults.push(`${message.location().url}: ${message.text()}`);
    });
    return context.newPage();
  }

  async function close() {
    await browser.close();
    server.kill();
    await once(server, "exit");
    rmSync(dir, { recursive: true });
  }

  return { url, person, faults, close };
}

export async function enter(page, path, login, password = PASSWORD) {
  if (path) await page.goto(path);
  await page.fill("#login", login);
  await page.fill("#password", password);
  await Promise.all([page.waitForNavigation(), page.keyboard.press("Enter")]);
}

/** Waits until the element is visible with this text. */
export async function sees(page, selector, text) {
  await page.locator(selector, { hasText: text }).first().waitFor();
}

export async function assertSound(page, name) {
  await page.evaluate(AXE);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), [], name);
  assert.doesNotMatch(await page.content(), /⟦/, `${name} lacks a text`);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} scrolls sideways`);
}
