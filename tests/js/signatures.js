// The reference implementation of Standard Webhooks, for the Rust tests: one JSON request in, one JSON answer out.
import { readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";

const { secret, sign, verify, link } = JSON.parse(readFileSync(0, "utf8"));
const webhook = new Webhook(secret);

if (sign) {
  console.log(JSON.stringify(webhook.sign(sign.id, new Date(sign.timestamp * 1000), sign.body)));
} else if (verify) {
  console.log(JSON.stringify(webhook.verify(verify.body, verify.headers)));
} else {
  // As docs/payments.md has it.
  const query = Object.fromEntries(new URL(link).searchParams);
  const signed = webhook.verify(JSON.stringify([Number(query.amount), query.currency, query.return_url]), {
    "webhook-id": query.order_id,
    "webhook-timestamp": query.timestamp,
    "webhook-signature": query.signature,
  });
  console.log(JSON.stringify(signed));
}
