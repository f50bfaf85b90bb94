# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - name: a healthy shop raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="seckill"}', values: 1x10 }
      - { series: seckill_workers, values: 1x10 }
      - { series: 'seckill_server_up{server="redis"}', values: 1x10 }
      - { series: seckill_backlog_age_seconds, values: 2x10 }
      - { series: seckill_closed_gates, values: 0x10 }
      - { series: seckill_audit_drift_units, values: 0x10 }
      - { series: seckill_dead_letters, values: 0x10 }
      - { series: 'dao_cache_reads_total{from="database"}', values: 0+60x10 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }
  - name: a broken shop raises everything
    interval: 15s
    input_series:
      - { series: 'up{job="seckill"}', values: 0x40 }
      - { series: 'seckill_server_up{server="redis"}', values: 0x40 }
      - { series: seckill_backlog_age_seconds, values: 0+15x40 }
      - { series: seckill_closed_gates, values: 1x40 }
      - { series: seckill_audit_drift_units, values: 2x40 }
      - { series: seckill_dead_letters, values: 1x40 }
      - { series: 'seckill_answers_total{status="503"}', values: 0+2x40 }
      - { series: 'seckill_answers_total{status="200"}', values: 0+100x40 }
      - { series: 'seckill_answer_seconds_bucket{step="buy",le="1"}', values: 0+90x40 }
      - { series: 'seckill_answer_seconds_bucket{step="buy",le="2.5"}', values: 0+100x40 }
      - { series: 'seckill_answer_seconds_bucket{step="buy",le="+Inf"}', values: 0+100x40 }
      - { series: 'dao_cache_reads_total{from="database"}', values: 0+3000x40 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 10 }]
