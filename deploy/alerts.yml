# Alert rules for Prometheus. They expect every `serve` and `worker` process under job="seckill".
# docs/monitoring.md says what to do about each.
groups:
  - name: seckill
    rules:
      - alert: SeckillNodeDown
        expr: up{job="seckill"} == 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: SeckillNoWorker
        expr: absent(seckill_workers == 1)
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "No worker is running" }
      - alert: SeckillServerAway
        expr: min by (server) (seckill_server_up) == 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "A node cannot reach {{ $labels.server }}" }
      - alert: SeckillBacklogOld
        expr: max(seckill_backlog_age_seconds) > 10
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "Accepted buys are not becoming orders" }
      - alert: SeckillGateClosed
        expr: max(seckill_closed_gates) > 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "A sale answers 503 until its gate is rebuilt" }
      - alert: SeckillAuditDrift
        expr: max(seckill_audit_drift_units) > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Redis and MySQL count different units" }
      - alert: SeckillUnavailable
        expr: |
          sum(rate(seckill_answers_total{status="503"}[1m])) > 0.01 * sum(rate(seckill_answers_total[1m]))
            or sum(rate(seckill_shed_total{at="connections"}[1m])) > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Buyers are being turned away with 503" }
      - alert: SeckillSlowBuys
        expr: histogram_quantile(0.99, sum by (le) (rate(seckill_answer_seconds_bucket{step="buy"}[1m]))) > 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "One buy in a hundred takes over a second" }
      - alert: SeckillDeadLetters
        expr: max(seckill_dead_letters) > 0
        labels: { severity: warning }
        annotations: { summary: "There are messages that no worker could use" }
      - alert: SeckillCacheMisses
        expr: |
          sum(rate(dao_cache_reads_total{from="database"}[5m])) > 0.5 * sum(rate(dao_cache_reads_total[5m]))
            and sum(rate(dao_cache_reads_total[5m])) > 100
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Most cached reads go to MySQL" }
