# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: an idle server without executors is no alarm, but waiting rows are
    interval: 1m
    input_series:
      - {series: barge_executors, values: 0x20}
      - {series: 'barge_backlog_rows{status="running"}', values: 0x9 500x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: BargeNoExecutor}
      - eval_time: 16m
        alertname: BargeNoExecutor
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Rows are waiting, and no executor is running."
              runbook: docs/runbook.md#bargenoexecutor

  - name: dead letters count by their share of the route's rows
    interval: 1m
    input_series:
      - {series: 'barge_rows_total{route="big",outcome="succeeded"}', values: 0+100x30}
      - {series: 'barge_rows_total{route="big",outcome="dead_letter"}', values: 0+10x30}
      - {series: 'barge_rows_total{route="small",outcome="succeeded"}', values: 0+1000x30}
      - {series: 'barge_rows_total{route="small",outcome="dead_letter"}', values: 0+10x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: BargeManyDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, route: big}
            exp_annotations:
              summary: "Over 5% of the rows for big fail permanently."
              runbook: docs/runbook.md#bargemanydeadletters

  - name: one process dies, and then the last one
    interval: 1m
    input_series:
      - {series: 'barge_nats_connected{job="j",instance="a"}', values: 1x4 stale}
      - {series: 'up{job="j",instance="a"}', values: 1x4 0x20}
      - {series: 'barge_nats_connected{job="j",instance="b"}', values: 1x14 stale}
      - {series: 'up{job="other",instance="c"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: BargeProcessDown}
      - eval_time: 12m
        alertname: BargeProcessDown
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: "a has stopped responding to scrapes."
              runbook: docs/runbook.md#bargeprocessdown
      - {eval_time: 14m, alertname: BargeNoProcess}
      - eval_time: 18m
        alertname: BargeNoProcess
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No Barge process is running, or Prometheus scrapes none."
              runbook: docs/runbook.md#bargenoprocess

  - name: a process that never connects raises no alert for its roles
    interval: 1m
    input_series:
      - {series: 'barge_nats_connected{instance="a"}', values: 0x5}
      - {series: 'barge_role_leader{instance="a",role="feeder"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 3m, alertname: BargeRoleWithoutLeader}
      - eval_time: 3m
        alertname: BargeNotConnectedToNATS
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a cannot reach NATS, so it accepts and runs no work."
              runbook: docs/runbook.md#bargenotconnectedtonats

  - name: a standby takes over one role, and none takes the other
    interval: 1m
    input_series:
      - {series: 'barge_nats_connected{instance="b"}', values: 1x10}
      - {series: 'barge_role_leader{instance="a",role="notifier"}', values: 1x4 stale}
      - {series: 'barge_role_leader{instance="b",role="notifier"}', values: 0x5 1x5}
      - {series: 'barge_role_leader{instance="a",role="feeder"}', values: 1x4 stale}
      - {series: 'barge_role_leader{instance="b",role="feeder"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: BargeRoleWithoutLeader}
      - eval_time: 8m
        alertname: BargeRoleWithoutLeader
        exp_alerts:
          - exp_labels: {severity: critical, role: feeder}
            exp_annotations:
              summary: "No process leads the role feeder."
              runbook: docs/runbook.md#bargerolewithoutleader

  - name: a role restarts for long, and another only in a burst
    interval: 1m
    input_series:
      - {series: 'barge_role_restarts_total{role="notifier"}', values: 0+4x20}
      - {series: 'barge_role_restarts_total{role="feeder"}', values: 0 0 30x18}
    alert_rule_test:
      - eval_time: 14m
        alertname: BargeRoleRestarting
        exp_alerts:
          - exp_labels: {severity: critical, role: notifier}
            exp_annotations:
              summary: "The role notifier keeps stopping with an error."
              runbook: docs/runbook.md#bargerolerestarting

  - name: only a backlog that should move and does not is stalled
    interval: 1m
    input_series:
      - {series: 'barge_backlog_rows{upstream="stalled",status="running"}', values: 1000-10x4 950x25}
      - {series: 'barge_backlog_native_rows{upstream="stalled",status="running"}', values: 0x30}
      - {series: 'barge_backlog_rows{upstream="native",status="running"}', values: 50x30}
      - {series: 'barge_backlog_native_rows{upstream="native",status="running"}', values: 50x30}
      - {series: 'barge_backlog_rows{upstream="paused",status="paused"}', values: 50x30}
      - {series: 'barge_backlog_native_rows{upstream="paused",status="paused"}', values: 0x30}
      - {series: 'barge_backlog_rows{upstream="fallback",status="running"}', values: 1000-10x30}
      - {series: 'barge_backlog_native_rows{upstream="fallback",status="running"}', values: 0x30}
      - {series: 'barge_backlog_rows{upstream="growing",status="running"}', values: 100+10x30}
      - {series: 'barge_backlog_native_rows{upstream="growing",status="running"}', values: 0x30}
      - {series: 'barge_rows_total{upstream="growing"}', values: 0+1x30}
      - {series: 'barge_rows_total{upstream="stalled"}', values: 0+10x4 50x25}
    alert_rule_test:
      - {eval_time: 18m, alertname: BargeBacklogStalled}
      - eval_time: 27m
        alertname: BargeBacklogStalled
        exp_alerts:
          - exp_labels: {severity: critical, upstream: stalled}
            exp_annotations:
              summary: "Rows wait for the upstream stalled, and none has finished in 15 minutes."
              runbook: docs/runbook.md#bargebacklogstalled

  - name: JetStream fills
    interval: 1m
    input_series:
      - {series: 'barge_jetstream_storage_used_bytes', values: 60x9 72x10}
      - {series: 'barge_jetstream_storage_limit_bytes', values: 100x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: BargeJetStreamNearLimit}
      - eval_time: 16m
        alertname: BargeJetStreamNearLimit
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "JetStream has used 72% of its storage limit."
              runbook: docs/runbook.md#bargejetstreamnearlimit

  - name: a reload fails, and a later one succeeds
    interval: 1m
    input_series:
      - {series: 'barge_config_last_reload_successful{instance="a"}', values: 1 0x4 1x2}
    alert_rule_test:
      - eval_time: 3m
        alertname: BargeReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a rejected a reload, and still runs its previous configuration."
              runbook: docs/runbook.md#bargereloadfailed
      - {eval_time: 7m, alertname: BargeReloadFailed}
