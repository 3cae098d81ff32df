# Prometheus alert rules for Barge. They assume one installation; with several,
# add the label that distinguishes them to each "by" and "on".
# docs/runbook.md has a section for each alert.
groups:
  - name: barge
    rules:
      - alert: BargeNoProcess
        expr: absent(barge_nats_connected)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Barge process is running, or Prometheus scrapes none.
          runbook: docs/runbook.md#bargenoprocess

      - alert: BargeProcessDown
        expr: up == 0 and on (job, instance) last_over_time(barge_nats_connected[7d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has stopped responding to scrapes."
          runbook: docs/runbook.md#bargeprocessdown

      - alert: BargeNotConnectedToNATS
        expr: barge_nats_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach NATS, so it accepts and runs no work."
          runbook: docs/runbook.md#bargenotconnectedtonats

      - alert: BargeDiskFull
        expr: barge_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} rejects new input. Delete batches, set retention or add space."
          runbook: docs/runbook.md#bargediskfull

      - alert: BargeDiskFilling
        expr: predict_linear(barge_disk_free_bytes[1h], 4 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} is full within four hours."
          runbook: docs/runbook.md#bargediskfilling

      # Input stops at 75% of a small limit, and at 90% or more of one above 320 MiB.
      - alert: BargeJetStreamNearLimit
        expr: max(barge_jetstream_storage_used_bytes / barge_jetstream_storage_limit_bytes) > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "JetStream has used {{ $value | humanizePercentage }} of its storage limit."
          runbook: docs/runbook.md#bargejetstreamnearlimit

      - alert: BargeReloadFailed
        expr: barge_config_last_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejected a reload, and still runs its previous configuration."
          runbook: docs/runbook.md#bargereloadfailed

      # BargeNotConnectedToNATS covers the case that no process is connected.
      - alert: BargeRoleWithoutLeader
        expr: max by (role) (barge_role_leader) == 0 and on () max(barge_nats_connected) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process leads the role {{ $labels.role }}."
          runbook: docs/runbook.md#bargerolewithoutleader

      - alert: BargeRoleRestarting
        expr: sum by (role) (increase(barge_role_restarts_total[5m])) > 5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The role {{ $labels.role }} keeps stopping with an error."
          runbook: docs/runbook.md#bargerolerestarting

      # A provider may hold native rows for hours. A fallback's results count for another upstream, so a decrease of
      # the backlog, which resets() counts, is progress too.
      - alert: BargeBacklogStalled
        expr: |
          sum by (upstream) (barge_backlog_rows{status="running"} - barge_backlog_native_rows{status="running"}) > 0
          unless sum by (upstream) (increase(barge_rows_total[5m])) > 0
          unless sum by (upstream) (resets(barge_backlog_rows{status="running"}[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Rows wait for the upstream {{ $labels.upstream }}, and none has finished in 15 minutes."
          runbook: docs/runbook.md#bargebacklogstalled

      - alert: BargeNoExecutor
        expr: max(barge_executors) == 0 and sum(barge_backlog_rows{status="running"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Rows are waiting, and no executor is running.
          runbook: docs/runbook.md#bargenoexecutor

      - alert: BargeUpstreamRefusesAccount
        expr: max by (upstream, reason) (barge_upstream_held{reason=~"upstream_auth|upstream_billing"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The upstream {{ $labels.upstream }} rejects its key or has no credit ({{ $labels.reason }})."
          runbook: docs/runbook.md#bargeupstreamrefusesaccount

      - alert: BargeUpstreamDown
        expr: max by (upstream, reason) (barge_upstream_held{reason=~"upstream_down|stalled"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rows have waited 15 minutes for the upstream {{ $labels.upstream }} ({{ $labels.reason }})."
          runbook: docs/runbook.md#bargeupstreamdown

      - alert: BargeManyDeadLetters
        expr: |
          sum by (route) (increase(barge_rows_total{outcome="dead_letter"}[15m])) > 20
          and
          sum by (route) (rate(barge_rows_total{outcome="dead_letter"}[15m])) / sum by (route) (rate(barge_rows_total[15m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the rows for {{ $labels.route }} fail permanently."
          runbook: docs/runbook.md#bargemanydeadletters

      - alert: BargeBacklogOld
        expr: max(barge_backlog_age_seconds{status="running"}) > 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A batch that is not paused has been unfinished for over a day.
          runbook: docs/runbook.md#bargebacklogold

      - alert: BargeWebhookGivenUp
        expr: sum(increase(barge_webhook_deliveries_total{outcome="given_up"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook was abandoned after three days of attempts, or a 410.
          runbook: docs/runbook.md#bargewebhookgivenup

      - alert: BargeServerErrors
        expr: |
          sum(rate(http_server_request_duration_seconds_count{service_name="barge-gateway", http_response_status_code=~"5.."}[5m]))
          / sum(rate(http_server_request_duration_seconds_count{service_name="barge-gateway"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of API requests fail with a server error.
          runbook: docs/runbook.md#bargeservererrors
