# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: a healthy fleet with old failures, of which one worker cannot read the database
    interval: 1m
    input_series:
      - { series: 'stepwell_up{instance="a"}', values: 1x30 }
      - { series: 'stepwell_up{instance="b"}', values: 0x30 }
      - { series: 'stepwell_workers{instance="a"}', values: 1x30 }
      - { series: 'stepwell_timer_lag_seconds{instance="a"}', values: 0x28 90 90 }
      - { series: 'stepwell_backlog_age_seconds{queue="stepwell"}', values: 20x30 }
      - { series: stepwell_outbox_age_seconds, values: 5x30 }
      - { series: stepwell_outbox_failing, values: 0x25 1x4 }
      - { series: 'stepwell_steps_total{definition="a",result="completed"}', values: 0+99x30 }
      - { series: 'stepwell_steps_total{definition="a",result="failed"}', values: 0+1x30 }
      - { series: 'stepwell_instance_failures_total{definition="a",code="x"}', values: 7x30 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 5m, exp_samples: [] }
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: [] }

  - name: nothing to scrape
    interval: 1m
    alert_rule_test:
      - alertname: StepwellIsDown
        eval_time: 3m
        exp_alerts: &down
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is running, or none can be scraped.
              description: Work waits in the database. Look at the workers' logs.

  - name: only the web app answers
    interval: 1m
    input_series:
      - { series: stepwell_up, values: 1x5 }
      - { series: stepwell_workers, values: 0x5 }
    alert_rule_test:
      - { alertname: StepwellIsDown, eval_time: 3m, exp_alerts: *down }

  - name: the database is down
    interval: 1m
    input_series:
      - { series: stepwell_up, values: 0x5 }
    alert_rule_test:
      - alertname: StepwellCannotReadItsDatabase
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker can read the database.
              description: Nothing advances until it is back. `stepwell doctor` names the cause.

  - name: work piles up, and two workers report it
    interval: 1m
    input_series:
      - { series: 'stepwell_timer_lag_seconds{instance="a"}', values: 45x15 }
      - { series: 'stepwell_timer_lag_seconds{instance="b"}', values: 45x15 }
      - { series: 'stepwell_backlog_age_seconds{instance="a",queue="pdf"}', values: 90x15 }
      - { series: 'stepwell_backlog_age_seconds{instance="b",queue="pdf"}', values: 90x15 }
      - { series: 'stepwell_backlog_age_seconds{instance="b",queue="stepwell"}', values: 0x15 }
      - { series: stepwell_outbox_age_seconds, values: 70x15 }
      - { series: stepwell_outbox_failing, values: 3x15 }
    alert_rule_test:
      - alertname: StepwellTimersAreLate
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Timers and retries are 45s late.
              description: Sweeps are not running, or not keeping up. Look at beat and the broker.
      - alertname: StepwellBacklogIsOld
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, queue: pdf }
            exp_annotations:
              summary: A visit has waited 1m 30s on pdf.
              description: Add workers, or see with `stepwell doctor` whether any consumes the queue.
      - alertname: StepwellOutboxIsLate
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Listeners, notifications and webhooks are 1m 10s late.
              description: Add workers on the queue stepwell.
      - alertname: StepwellDeliveriesAreFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Deliveries that raised and are being retried: 3."
              description: "`wf.outbox.failing()` lists them with their errors."

  - name: one attempt in ten fails, and two workers report that
    interval: 1m
    input_series:
      - { series: 'stepwell_steps_total{instance="a",definition="a",result="completed"}', values: 0+9x20 }
      - { series: 'stepwell_steps_total{instance="a",definition="a",result="failed"}', values: 0+1x20 }
      - { series: 'stepwell_steps_total{instance="b",definition="a",result="failed"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: StepwellStepsAreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, definition: a }
            exp_annotations:
              summary: 10% of the attempts in a fail.
              description: The dashboard shows them by step type and code.

  - name: a first failure and a later one, but not an old one that a new pod reports
    interval: 1m
    input_series:
      - { series: stepwell_up, values: 1x40 }
      - { series: 'stepwell_instance_failures_total{definition="first",code="x"}', values: _x20 1x20 }
      - { series: 'stepwell_instance_failures_total{definition="later",code="x"}', values: 4x19 5x20 }
      - { series: 'stepwell_instance_failures_total{definition="old",code="x",instance="a"}', values: 4x18 stale }
      - { series: 'stepwell_instance_failures_total{definition="old",code="x",instance="b"}', values: _x18 4x22 }
    alert_rule_test:
      - alertname: StepwellInstancesHaveFailed
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, definition: first, code: x }
            exp_annotations:
              summary: An instance of first has failed with x.
              description: It stays failed until someone retries it. See `stepwell list --status failed`.
          - exp_labels: { severity: warning, definition: later, code: x }
            exp_annotations:
              summary: An instance of later has failed with x.
              description: It stays failed until someone retries it. See `stepwell list --status failed`.
      - { alertname: StepwellInstancesHaveFailed, eval_time: 40m, exp_alerts: [] }
