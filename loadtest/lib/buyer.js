// One buyer's attempt: fetch a path, buy, wait for the order.

import { check } from 'k6';
import http from 'k6/http';
import { Counter, Trend } from 'k6/metrics';
import { call, json } from './api.js';

const RESULT_WAITS = 6;

// Losing a race is a proper answer, not a failed request.
http.setResponseCallback(http.expectedStatuses({ min: 200, max: 299 }, 409));

const ordered = new Counter('buyers_ordered');
const soldOut = new Counter('buyers_sold_out');
const timeToOrder = new Trend('time_to_order', true);

export function latency(p99Ms) {
  const each = [`p(99)<${p99Ms}`];
  return { 'http_req_duration{name:path}': each, 'http_req_duration{name:buy}': each, time_to_order: [`p(99)<${3 * p99Ms}`] };
}

export function buy(saleId, token) {
  const sale = `/api/sales/${saleId}`;
  const start = Date.now();
  const path = call('path', 'GET', `${sale}/path`, token);
  if (!passed(path, 200, 'path is given or sold out')) return;
  const reservation = call('buy', 'POST', `${sale}/buy/${json(path).path}`, token);
  if (!passed(reservation, 202, 'buy is accepted or sold out')) return;

  let result = { status: 'queued' };
  for (let waits = 0; result.status === 'queued' && waits < RESULT_WAITS; waits++) {
    result = json(call('result', 'GET', `${sale}/result?wait=5`, token));
  }
  if (check(result, { 'an accepted buy becomes an order': (r) => r.status === 'ordered' && Boolean(r.order_id) })) {
    ordered.add(1);
    timeToOrder.add(Date.now() - start);
  }
}

// Whether the buyer goes on. Any refusal but `sold_out` fails the check.
function passed(response, status, checkName) {
  const lost = response.status === 409 && json(response).code === 'sold_out';
  if (lost) soldOut.add(1);
  check(response, { [checkName]: () => lost || response.status === status });
  return response.status === status;
}
