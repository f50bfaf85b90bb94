// Sets up a sale and its crowd through the admin API.

import { sleep } from 'k6';
import http from 'k6/http';
import { call, expectStatus, request } from './api.js';

const SESSIONS_PER_BATCH = 500;
const HOUR_MS = 3600 * 1000;
const READY_TIMEOUT_MS = 10 * 1000;

export const COMMON_OPTIONS = { batchPerHost: 20, setupTimeout: '10m', summaryTrendStats: ['med', 'p(95)', 'p(99)', 'max'] };

// Returns what the buyers and the check of the books need. Each run has its own goods, sale and buyers.
export function openSale(stock, buyers) {
  const login = { login: __ENV.ADMIN_LOGIN || 'admin', password: __ENV.ADMIN_PASSWORD || 'seckill-demo' };
  const admin = create('/api/sessions', null, login).token;
  const run = `k6-${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 6)}`;
  const tokens = signInBuyers(admin, run, buyers);
  const goods = create('/api/admin/goods', admin, { sku: run, name: `Load test ${run}`, price: 200 });
  const { id } = create('/api/admin/sales', admin, {
    goods_id: goods.id,
    price: 100,
    stock,
    // Well in the past, in case the server's clock is behind this one.
    starts_at: new Date(Date.now() - HOUR_MS).toISOString(),
    ends_at: new Date(Date.now() + 24 * HOUR_MS).toISOString(),
  });
  // Every node sees a new sale within a second; it answers 503 until its stock is in Redis.
  sleep(1);
  const deadline = Date.now() + READY_TIMEOUT_MS;
  const ask = () => call('setup', 'GET', `/api/sales/${id}/result`, tokens[0]);
  while (ask().status !== 200 && Date.now() < deadline) sleep(0.5);
  expectStatus(ask(), 200);
  return { id, stock, admin, tokens };
}

function create(path, token, body) {
  return expectStatus(call('setup', 'POST', path, token, body), 201).json();
}

function signInBuyers(admin, run, count) {
  const tokens = [];
  while (tokens.length < count) {
    const batch = Array.from({ length: Math.min(SESSIONS_PER_BATCH, count - tokens.length) }, (_, index) =>
      request('setup', 'POST', '/api/admin/sessions', admin, { external_id: `${run}-${tokens.length + index}` }),
    );
    for (const response of http.batch(batch)) tokens.push(expectStatus(response, 201).json().token);
  }
  return tokens;
}
