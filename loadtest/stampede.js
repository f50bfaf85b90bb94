// A crowd storms a sale that has far too little stock.

import exec from 'k6/execution';
import { setting } from './lib/api.js';
import { checkBooks, exactness } from './lib/books.js';
import { buy, latency } from './lib/buyer.js';
import { COMMON_OPTIONS, openSale } from './lib/sale.js';

const BUYERS = setting('BUYERS', 10000);
const STOCK = setting('STOCK', Math.ceil(BUYERS / 10));
const VUS = Math.min(setting('VUS', 200), BUYERS);
const P99_MS = setting('P99_MS', 1000);
if (STOCK > BUYERS) throw new Error('STOCK must not exceed BUYERS, or the sale cannot sell out');

export const options = {
  ...COMMON_OPTIONS,
  scenarios: { stampede: { executor: 'shared-iterations', vus: VUS, iterations: BUYERS, maxDuration: '10m' } },
  thresholds: {
    ...exactness(STOCK),
    buyers_sold_out: [`count==${BUYERS - STOCK}`],
    'http_req_failed{scenario:stampede}': ['rate==0'],
    ...latency(P99_MS),
  },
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
