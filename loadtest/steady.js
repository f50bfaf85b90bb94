// Buyers arrive at a fixed rate, however slowly the server answers, and there is a unit for each.

import { check } from 'k6';
import exec from 'k6/execution';
import { call, setting } from './lib/api.js';
import { checkBooks, exactness } from './lib/books.js';
import { buy, latency } from './lib/buyer.js';
import { COMMON_OPTIONS, openSale } from './lib/sale.js';

const RATE = setting('RATE', 200);
const SECONDS = setting('RUN_SECONDS', 30);
const VUS = setting('VUS', 200);
const P99_MS = setting('P99_MS', 250);
const BUYERS = RATE * SECONDS;

export const options = {
  ...COMMON_OPTIONS,
  scenarios: {
    // k6 may start one iteration more or fewer than rate times duration, so it gets a spare second.
    steady: { executor: 'constant-arrival-rate', rate: RATE, duration: `${SECONDS + 1}s`, preAllocatedVUs: VUS },
  },
  thresholds: {
    ...exactness(BUYERS),
    dropped_iterations: ['count==0'],
    'http_req_failed{scenario:steady}': ['rate==0'],
    'http_req_duration{name:sale}': [`p(99)<${P99_MS}`],
    ...latency(P99_MS),
  },
};

export function setup() {
  return openSale(BUYERS, BUYERS);
}

export default function (sale) {
  const buyer = exec.scenario.iterationInTest;
  if (buyer >= BUYERS) return;
  const token = sale.tokens[buyer];
  check(call('sale', 'GET', `/api/sales/${sale.id}`, token), { 'the sale is shown': (r) => r.status === 200 });
  buy(sale.id, token);
}

export function teardown(sale) {
  checkBooks(sale);
}
