// With SCREENSHOTS=folder, the last test also saves every page there.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import { assertSound, enter, openShop, PASSWORD, sees } from "./harness.js";
import { isValid, rank } from "./ranking.js";

const KEY = Buffer.from("a secret for the browser tests");
const ZONE_OFFSET_MS = 8 * 3600_000;
const NAME = "<b>Moon</b> & \"茶\" cup";
let shop, operator, ada, salePath, orderPath;

before(async () => {
  shop = await openShop({
    SECKILL_TIME_ZONE: "Asia/Shanghai",
    SECKILL_PAYMENT_SECRET: KEY.toString("base64"),
    // Nothing listens there, so that there are failed webhooks to show.
    SECKILL_WEBHOOK_URL: "http://127.0.0.1:1/",
    SECKILL_WEBHOOK_SECRET: KEY.toString("base64"),
    RUST_LOG: "error",
  });
});
after(() => shop?.close());
afterEach(() => assert.deepEqual(shop.faults.splice(0), []));

const shopTime = (fromNowMs) => new Date(Date.now() + fromNowMs + ZONE_OFFSET_MS).toISOString().slice(0, 19).replace(/:00$/, "");
const click = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function shopper(login, expected) {
  const page = await shop.person({}, expected);
  await enter(page, "/register", login);
  return page;
}

test("an operator adds goods with a picture and a sale, and sees errors beside the fields", async () => {
  operator = await shop.person({ viewport: { width: 1280, height: 800 } }, /status of 400/);
  await enter(operator, "/admin/goods/new", "admin", "seckill-demo");
  await operator.fill("#name", NAME);
  await operator.fill("#sku", "CUP-1");
  await operator.fill("#price", "1,200");
  await operator.setInputFiles("#picture", { name: "big.png", mimeType: "image/png", buffer: Buffer.alloc(3 << 20) });
  await click(operator, "Save");
  await sees(operator, "#price-help", "no thousands mark");
  await sees(operator, "#picture-help", "at most 2 MB");
  await assertSound(operator, "a form with errors");

  const painter = await shop.person({ viewport: { width: 400, height: 300 } });
  await painter.goto(await operator.evaluate(() => document.querySelector("link[rel=icon]").href.replace("icon", "demo-teapot")));
  await operator.setInputFiles("#picture", { name: "cup.png", mimeType: "image/png", buffer: await painter.screenshot() });
  await painter.close();
  shop.faults.splice(0, Infinity, ...shop.faults.filter((fault) => !fault.includes("favicon.ico")));
  await click(operator, "Save");
  await sees(operator, "#picture-help", "shown at 4:3");
  // The picture outlasts the error in the price.
  await operator.fill("#price", "24");
  await click(operator, "Save");
  await sees(operator, "h1", NAME);
  await operator.waitForFunction(() => document.querySelector("main img[src^='/pictures/']").naturalWidth === 400);

  await operator.getByRole("link", { name: "New sale" }).click();
  await operator.fill("#stock", "2");
  await operator.fill("#price", "9,90");
  await operator.fill("#starts_at", shopTime(18_000));
  await operator.fill("#ends_at", shopTime(-60_000));
  await click(operator, "Save");
  await sees(operator, "#ends_at-help", "after the start");
  await operator.fill("#ends_at", shopTime(3600_000));
  const submissions = await operator.evaluate(() => {
    const [form, sent] = [document.querySelector("main form"), []];
    addEventListener("submit", (event) => sent.push(!event.defaultPrevented));
    form.requestSubmit();
    form.requestSubmit();
    return sent;
  });
  assert.deepEqual(submissions, [true, false], "a double click sends the form once");
  await sees(operator, "#available", "2");
  salePath = new URL(operator.url()).pathname.replace("/admin", "");
});

test("a shopper whose clock is wrong registers, waits out the countdown, buys by keyboard and pays", async () => {
  ada = await shop.person();
  await ada.addInitScript(() => {
    const real = Date.now;
    globalThis.Date = class extends Date {
      constructor(...given) {
        super(...(given.length ? given : [Date.now()]));
      }
      static now = () => real() + 86_400_000;
    };
  });
  await ada.goto("/");
  await ada.getByRole("link", { name: NAME }).click();
  await click(ada, "Sign in to buy");
  await ada.getByRole("link", { name: "Create account" }).click();
  await enter(ada, null, "ada@example.com");
  assert.equal(new URL(ada.url()).pathname, salePath);
  await sees(ada, "#timer", /Starts in 00:[01]\d/);
  assert.ok(await ada.isDisabled("#button"));
  await ada.evaluate(() => (globalThis.notReloaded = true));

  await sees(ada, "#button:enabled", "Buy now");
  await ada.press("#button", "Enter");
  await sees(ada, "#outcome", "You got it!");
  await sees(ada, "[data-left]", "1 of 2 left");
  assert.ok(await ada.evaluate(() => globalThis.notReloaded));
  await assertSound(ada, "a won sale");
  await ada.keyboard.press("Enter");
  await sees(ada, ".timer", /Pay by .* 1[45]:\d\d/);
  orderPath = new URL(ada.url()).pathname;

  await ada.fill("#name", "=张三");
  await ada.fill("#phone", "13800138000");
  await ada.fill("#address", "1 Tea Street\nHangzhou");
  await click(ada, "Save delivery details");
  await sees(ada, ".note", "are saved");
  await ada.fill("#phone", "13900139000");
  await ada.getByRole("link", { name: "Pay $9.90" }).click();
  await sees(ada, "h1", "Test checkout");
  await click(ada, "Pretend to pay");
  await sees(ada, "#status", "Paid");
  assert.equal(await ada.inputValue("#phone"), "13900139000", "Pay saves what was typed");
});

test("a second shopper loses, then wins the unit that a third cancels", async () => {
  const [bo, cy] = [await shopper("bo", /status of 409|ERR_FAILED/), await shopper("cy")];
  // Without live updates for now, bo still believes that one is left.
  await bo.route("**/live", (route) => route.abort());
  await Promise.all([bo.goto(salePath), cy.goto(salePath)]);
  await click(cy, "Buy now");
  await sees(cy, "#outcome", "You got it!");
  await click(bo, "Buy now");
  await sees(bo, "#outcome", "others were quicker");
  await bo.unroute("**/live");
  await sees(bo, "#returning", /some may come back, from .*\d+:\d\d/);
  await sees(bo, "#button", "Join the waitlist");

  await cancelOrder(cy);
  await click(bo, "Buy now");
  await sees(bo, "#outcome", "You got it!");
  await cy.goto(salePath);
  await sees(cy, "#outcome", "is closed");
  await Promise.all([bo.close(), cy.close()]);
});

test("the dashboard and the export agree", async () => {
  await sees(operator, "#order-count", "3 so far");
  await sees(operator, "#refusals", "Sold out");
  const [download] = await Promise.all([operator.waitForEvent("download"), operator.getByText("Export CSV").click()]);
  const csv = readFileSync(await download.path(), "utf8");
  const rows = (status) => String(csv.split(`,${status},`).length - 1);
  const shown = await Promise.all(["available", "queued", "unpaid", "paid"].map((id) => operator.textContent(`#${id}`)));
  assert.deepEqual(shown, ["0", "0", rows("unpaid"), rows("paid")]);
  assert.deepEqual([rows("unpaid"), rows("paid"), rows("cancelled")], ["1", "1", "1"]);
  await sees(operator, ".note", "The books balance.");
});

test("an operator restocks, pauses, resumes and ends a sale, and an open page follows", async () => {
  const watcher = await shop.person();
  await watcher.goto(salePath);
  await operator.fill("#stock", "1");
  await click(operator, "Set stock");
  await sees(operator, "#stock-help", "already reserved or sold");
  await operator.fill("#stock", "5");
  for (const [button, selector, text] of [["Set stock", "[data-left]", "3 of 5"], ["Pause", "#state", "Paused"], ["Resume", "#state", "On sale"]]) {
    await click(operator, button);
    await sees(watcher, selector, text);
  }
  await operator.getByText("End the sale").click();
  await click(operator, "End it now");
  await sees(watcher, "#state", "Ended");
  await watcher.close();
});

test("a double click, a second tab, a 429, a 503, a lost answer and a reload all end on the true state", async () => {
  const first = await shopper("dee", /status of (409|429|503)|ERR_FAILED/);
  const second = await first.context().newPage();
  const refuse = (status) => (route) => route.fulfill({ status, headers: { "retry-after": "1" }, body: "busy" });
  const loseAnswer = async (route) => (await route.fetch(), route.abort());
  await first.route("**/path", refuse(429), { times: 1 });
  await first.route("**/buy/*", loseAnswer, { times: 1 });
  await first.route("**/buy/*", refuse(503), { times: 1 });
  await Promise.all([first.goto("/sales/4"), second.goto("/sales/4")]);
  await first.fill("#quantity", "2");
  await first.dblclick("#button:enabled");
  await sees(first, "#outcome", "Still trying");
  await first.route("**/result*", refuse(503), { times: 1 });
  await sees(first, "#outcome", "You got it!");
  await sees(second, "#outcome", "You got it!");
  await first.reload();
  await sees(first, "#outcome", "You got it!");
  await sees(first, "[data-left]", "1 of 3 left");
  await first.goto("/orders");
  assert.equal(await first.locator(".rows li").count(), 1);

  await first.goto("/account");
  await first.fill("#current_password", PASSWORD);
  await first.fill("#new_password", "a better one");
  await click(first, "Change password");
  await sees(first, ".note", "password is changed");
  await click(first, "Sign out");
  await enter(first, "/orders", "dee", "a better one");
  await sees(first, "h1", "Orders");
  await first.context().close();
});

test("the browser chooses the language, and the switch overrides it on every page", async () => {
  const page = await shop.person({ locale: "zh-CN" });
  await page.goto("/sales/1");
  await sees(page, "#button", "登录后抢购");
  await page.getByRole("link", { name: "English" }).click();
  await sees(page, "#button", "Sign in to buy");
  for (const [path, heading] of [["/", "Good things"], ["/login", "Sign in"]]) {
    await page.goto(path);
    await sees(page, "h1", heading);
  }
  await page.close();
});

test("an operator marks an order paid, cancels one and settles a refund", async () => {
  await ada.goto("/sales/1");
  await click(ada, "Buy now");
  await sees(ada, "#outcome", "You got it!");
  for (const [login, action, status] of [["bo", "Cancel the order", "Cancelled"], ["dee", "Mark as paid", "Paid"]]) {
    await operator.goto("/admin/orders");
    await operator.getByRole("searchbox").fill(login);
    await Promise.all([operator.waitForNavigation(), click(operator, "Search")]);
    await operator.click(".records a");
    await operator.getByText(action).click();
    await click(operator, "Confirm");
    await sees(operator, "#status", status);
  }
  for (const id of ["pay_second", "pay_third"]) {
    const body = JSON.stringify({ type: "payment.succeeded", data: { order_id: orderPath.split("/")[2], payment_id: id, amount: 990 } });
    const time = String(Math.floor(Date.now() / 1000));
    const signature = `v1,${createHmac("sha256", KEY).update(`${id}.${time}.${body}`).digest("base64")}`;
    const headers = { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": signature };
    assert.equal((await fetch(`${shop.url}/api/payments/callback`, { method: "POST", headers, body })).status, 204);
  }
  await operator.goto("/admin/refunds");
  await operator.click("button[value=pay_third]");
  await sees(operator, ".note", "Saved");
  assert.equal(await operator.locator(".records li").count(), 1);
  await operator.goto("/admin/webhooks");
  await operator.getByRole("button", { name: "Retry now" }).first().click();
  await sees(operator, ".note", "sent again");
});

/** Through the console. Returns the sale's path. */
async function newSale(fields, mode = "race") {
  await operator.goto("/admin/sales/new?sku=DEMO-TEAPOT");
  await operator.selectOption("[name=mode]", mode);
  for (const [name, value] of Object.entries({ stock: "1", price: "5", starts_at: shopTime(-60_000), ...fields })) await operator.fill(`#${name}`, value);
  await click(operator, "Save");
  await operator.waitForURL(/admin\/sales\/\d+/);
  return new URL(operator.url()).pathname.replace("/admin", "");
}

async function cancelOrder(page) {
  await page.click("#order");
  await page.getByText("Cancel this order").click();
  await click(page, "Yes, cancel it");
  await sees(page, "#status", "Cancelled");
}

test("behind a challenge, shoppers join a waitlist, move up, and get the unit that comes back", async () => {
  const path = await newSale({ challenge: "300" });
  const [di, ed, flo] = await Promise.all(["di", "ed", "flo"].map((name) => shopper(name, /status of 403/)));
  await Promise.all([di, ed, flo].map((page) => page.goto(path)));
  await click(di, "Buy now");
  await sees(di, "#outcome", "You got it!");
  for (const [page, place] of [[ed, 1], [flo, 2]]) {
    await click(page, "Join the waitlist");
    await sees(page, "#outcome", `You are number ${place}`);
  }
  await assertSound(flo, "a place on the waitlist");
  await click(ed, "Leave the waitlist");
  await sees(ed, "#outcome", "You have left");
  await sees(flo, "#outcome", "You are number 1");
  await cancelOrder(di);
  await sees(flo, "#outcome", "You got it!");
  await Promise.all([di, ed, flo].map((page) => page.close()));
});

test("shoppers enter a draw and see their ranks, which a second implementation agrees with", async () => {
  const pages = await Promise.all(["gus", "hal", "ida"].map((name) => shopper(name)));
  const path = await newSale({ ends_at: shopTime(12_000) }, "draw");
  await Promise.all(pages.map(async (page) => {
    await page.goto(path);
    await click(page, "Enter the draw");
    await sees(page, "#outcome", "You are in the draw");
  }));
  await assertSound(pages[0], "an entry");
  await Promise.all(pages.map((page) => sees(page, "#entry", "Your rank")));
  const record = await (await fetch(`${shop.url}/api${path}/draw`)).json();
  const ranking = rank(record.seed, record.entries.toSorted());
  assert.deepEqual([isValid(record), record.entries], [true, ranking]);
  for (const page of pages) {
    const [, place, entry] = (await page.textContent("#entry")).match(/is (\d+)\. Your entry is (\w+)/);
    assert.equal(ranking[place - 1], entry);
    await sees(page, "#outcome", place === "1" ? "You got it!" : `You are number ${place - 1}`);
  }
  await Promise.all(pages.map((page) => page.close()));
});

test("an operator imports a spreadsheet, after mending it and seeing what will change", async () => {
  const upload = async (text) => {
    await operator.setInputFiles("#file", { name: "goods.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
    await click(operator, "Preview");
  };
  await operator.goto("/admin/goods");
  await operator.getByRole("link", { name: "Import goods" }).click();
  await upload("SKU;Name;Price\r\n0042;Saucer;soon\r\n");
  await sees(operator, "[role=alert]", "Row 2");
  await assertSound(operator, "an import with errors");
  await upload('SKU;Name;Price\r\n0042;"Saucer, 6"" wide";4,50\r\nDEMO-TEAPOT;Stoneware teapot;55\r\n');
  await sees(operator, ".records", "$54.00 → $55.00");
  await assertSound(operator, "the preview of an import");
  await click(operator, "Apply these changes");
  await sees(operator, ".records", 'Saucer, 6" wide');
});

test("every page is sound on a phone and a desktop, in both languages, light and dark", async () => {
  const order = orderPath.split("/")[2];
  const visits = [
    [null, "/ /sales/2 /login /register /nowhere"],
    [ada, `/sales/3 ${salePath} /orders /orders/1000000001 ${orderPath} /orders/1000000001/pay /account /admin`],
    [operator, `/orders /admin /admin/sales/new /admin${salePath} /admin/sales/1/edit /admin/goods /admin/goods/new /admin/goods/import /admin/goods/1`],
    [operator, `/admin/orders /admin/orders/${order} /admin/refunds /admin/webhooks /admin/accounts /admin/accounts/2`],
  ];
  const looks = [[390, "en", "light"], [390, "zh-CN", "dark"], [1280, "en", "dark"], [1280, "zh-CN", "light"]];
  const storageStates = await Promise.all(visits.map(([who]) => who?.context().storageState()));
  await Promise.all([ada.close(), operator.close()]);
  for (const [width, locale, colorScheme] of looks) {
    for (const [index, [, paths]] of visits.entries()) {
      const options = { viewport: { width, height: 800 }, locale, colorScheme, storageState: storageStates[index] };
      const page = await shop.person(options, /status of 40[34]/);
      for (const path of paths.split(" ")) {
        await Promise.all([page.waitForResponse("**/visitor"), page.goto(path)]);
        const name = `${width}-${locale}-${index}${path.replaceAll("/", "_")}`;
        await assertSound(page, name);
        if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
      }
      await page.context().close();
    }
  }
});
