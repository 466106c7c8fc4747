# Every worker reports the whole fleet's numbers, so each rule takes max across them before any sum.
groups:
  - name: stepwell
    rules:
      - alert: StepwellIsDown
        expr: absent(stepwell_up) or max(stepwell_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is running, or none can be scraped.
          description: Work waits in the database. Look at the workers' logs.

      - alert: StepwellCannotReadItsDatabase
        expr: max(stepwell_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker can read the database.
          description: Nothing advances until it is back. `stepwell doctor` names the cause.

      - alert: StepwellTimersAreLate
        expr: max(stepwell_timer_lag_seconds) > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Timers and retries are {{ $value | humanizeDuration }} late.
          description: Sweeps are not running, or not keeping up. Look at beat and the broker.

      - alert: StepwellBacklogIsOld
        expr: max by (queue) (stepwell_backlog_age_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A visit has waited {{ $value | humanizeDuration }} on {{ $labels.queue }}.
          description: Add workers, or see with `stepwell doctor` whether any consumes the queue.

      - alert: StepwellOutboxIsLate
        expr: max(stepwell_outbox_age_seconds) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Listeners, notifications and webhooks are {{ $value | humanizeDuration }} late.
          description: Add workers on the queue stepwell.

      - alert: StepwellDeliveriesAreFailing
        expr: max(stepwell_outbox_failing) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries that raised and are being retried: {{ $value }}."
          description: "`wf.outbox.failing()` lists them with their errors."

      - alert: StepwellStepsAreFailing
        expr: >
          sum by (definition) (max by (definition, step_type) (rate(stepwell_steps_total{result="failed"}[5m])))
          / sum by (definition) (max by (definition, step_type, result) (rate(stepwell_steps_total[5m])))
          > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts in {{ $labels.definition }} fail."
          description: The dashboard shows them by step type and code.

      # A counter appears at 1, which increase() would miss. The second half catches that.
      - alert: StepwellInstancesHaveFailed
        expr: >
          max by (definition, code) (stepwell_instance_failures_total)
          > max by (definition, code) (stepwell_instance_failures_total offset 15m)
          or (
            max by (definition, code) (stepwell_instance_failures_total)
            unless max by (definition, code) (stepwell_instance_failures_total offset 15m)
            and on () max(stepwell_up offset 15m) == 1
          )
        labels: { severity: warning }
        annotations:
          summary: An instance of {{ $labels.definition }} has failed with {{ $labels.code }}.
          description: It stays failed until someone retries it. See `stepwell list --status failed`.
