// The last word on a run: the server's own audit, and a count of the exported orders that does not rely on it.

import { check, sleep } from 'k6';
import { Counter } from 'k6/metrics';
import { call, expectStatus } from './api.js';

const SETTLE_TIMEOUT_MS = 30 * 1000;

const balanced = new Counter('books_balanced');

// What makes a run correct, whatever its speed. Counting successes also fails a run that never checked the books.
export function exactness(stock) {
  return { checks: ['rate==1'], buyers_ordered: [`count==${stock}`], books_balanced: ['count==1'] };
}

// Both scripts send at least as many buyers as there are units, so all must be sold.
export function checkBooks({ id, stock, admin }) {
  const get = (name) => expectStatus(call('books', 'GET', `/api/admin/sales/${id}/${name}`, admin), 200);
  const deadline = Date.now() + SETTLE_TIMEOUT_MS;
  let audit = get('audit').json();
  while (audit.queued_units > 0 && Date.now() < deadline) {
    sleep(0.5);
    audit = get('audit').json();
  }
  const orders = parseCsv(get('orders.csv').body);
  const units = orders.reduce((sum, order) => sum + Number(order.quantity), 0);
  const distinct = (column) => new Set(orders.map((order) => order[column])).size === orders.length;
  const holds = check(audit, {
    'the audit balances': () => audit.balanced === true,
    'nothing is queued or left': () => audit.queued_units === 0 && audit.available === 0,
    'the audit and the export agree': () => audit.ordered_units === units && audit.orders === orders.length,
    'the units sold are the stock': () => units === stock,
    'no buyer has two orders': () => distinct('buyer_id'),
    'no order id is used twice': () => distinct('order_id'),
  });
  balanced.add(holds ? 1 : 0);
  console.log(`Sale ${id}: ${orders.length} orders took ${units} of ${stock} units. Audit: ${JSON.stringify(audit)}`);
}

// RFC 4180, as objects keyed by the header's names.
export function parseCsv(text) {
  const rows = [[]];
  const body = text.replace(/^\uFEFF/, '').replace(/(\r\n)?$/, '\r\n');
  for (const [, quoted, plain, end] of body.matchAll(/(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r\n)/g)) {
    rows[rows.length - 1].push(quoted === undefined ? plain : quoted.replace(/""/g, '"'));
    if (end !== ',') rows.push([]);
  }
  const [header, ...records] = rows.slice(0, -1);
  return records.map((record) => Object.fromEntries(header.map((name, column) => [name, record[column]])));
}
