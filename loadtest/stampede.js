// A crowd storms a sale that has far too little stock.

import exec from 'k6/execution';
import { setting } from './lib/api.js';
import { checkBooks, exactness } from './lib/books.js';
import { buy } from './lib/buyer.js';
import { openSale } from './lib/sale.js';

const BUYERS = setting('BUYERS', 10000);
const STOCK = setting('STOCK', Math.ceil(BUYERS / 10));
const VUS = Math.min(setting('VUS', 200), BUYERS);
const P99_MS = setting('P99_MS', 1000);
if (STOCK > BUYERS) throw new Error('STOCK must not exceed BUYERS, or the sale cannot sell out');

export const options = {
  scenarios: { stampede: { executor: 'shared-iterations', vus: VUS, iterations: BUYERS, maxDuration: '10m' } },
  thresholds: {
    ...exactness(STOCK),
    buyers_sold_out: [`count==${BUYERS - STOCK}`],
    'http_req_failed{scenario:stampede}': ['rate==0'],
    'http_req_duration{name:path}': [`p(99)<${P99_MS}`],
    'http_req_duration{name:buy}': [`p(99)<${P99_MS}`],
    time_to_order: [`p(99)<${3 * P99_MS}`],
  },
  batchPerHost: 20,
  setupTimeout: '10m',
  summaryTrendStats: ['med', 'p(95)', 'p(99)', 'max'],
};

export function setup() {
  return openSale(STOCK, BUYERS);
}

export default function (sale) {
  buy(sale.id, sale.tokens[exec.scenario.iterationInTest]);
}

export function teardown(sale) {
  checkBooks(sale);
}
