# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a rollout does not fire, but the loss of every process does
    interval: 1m
    input_series:
      - series: 'loader_route_up{job="app", topic="t", table="db.t", instance="a"}'
        values: 1x10 stale
      - series: 'loader_route_up{job="app", topic="t", table="db.t", instance="b"}'
        values: _x13 1x17 stale
      - series: 'loader_build_info{job="app", instance="a"}'
        values: 1x30 stale
    alert_rule_test:
      - {alertname: LoaderRouteMissing, eval_time: 25m, exp_alerts: []}
      - {alertname: LoaderNotScraped, eval_time: 35m, exp_alerts: []}
      - alertname: LoaderRouteMissing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, job: app, topic: t, table: db.t}
            exp_annotations:
              summary: No process loads t into db.t.
              runbook_url: docs/runbook.md#loaderroutemissing
      - alertname: LoaderNotScraped
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus is not scraping any loader.
              runbook_url: docs/runbook.md#loadernotscraped

  - name: one stopped process fires
    interval: 1m
    input_series:
      - series: 'loader_route_stopped{job="app", topic="t", table="db.t", instance="a"}'
        values: 0x5 1x10
      - series: 'loader_route_stopped{job="app", topic="t", table="db.t", instance="b"}'
        values: 0x15
    alert_rule_test:
      - {alertname: LoaderRouteStopped, eval_time: 5m, exp_alerts: []}
      - alertname: LoaderRouteStopped
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: app, topic: t, table: db.t}
            exp_annotations:
              summary: Loading t into db.t has stopped.
              runbook_url: docs/runbook.md#loaderroutestopped

  - name: a change of reason does not reset the timer
    interval: 1m
    input_series:
      - series: 'loader_waiting{job="app", topic="t", table="db.t", instance="a", reason="clickhouse_unreachable"}'
        values: 1x3 stale
      - series: 'loader_waiting{job="app", topic="t", table="db.t", instance="a", reason="read_only"}'
        values: _x4 1x3 stale
    alert_rule_test:
      - {alertname: LoaderWaiting, eval_time: 4m, exp_alerts: []}
      - alertname: LoaderWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, topic: t, table: db.t}
            exp_annotations:
              summary: Loading t into db.t is blocked and retrying.
              runbook_url: docs/runbook.md#loaderwaiting
      - {alertname: LoaderWaiting, eval_time: 9m, exp_alerts: []}

  - name: the partition with the highest lag fires
    interval: 1m
    input_series:
      - series: 'loader_lag_seconds{job="app", topic="t", table="db.t", instance="a", partition="0"}'
        values: 0x30
      - series: 'loader_lag_seconds{job="app", topic="t", table="db.t", instance="a", partition="1"}'
        values: 0+60x20 0x9
    alert_rule_test:
      - {alertname: LoaderLagging, eval_time: 10m, exp_alerts: []}
      - alertname: LoaderLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: app, topic: t, table: db.t}
            exp_annotations:
              summary: db.t is 20m 0s behind t.
              runbook_url: docs/runbook.md#loaderlagging
      - {alertname: LoaderLagging, eval_time: 25m, exp_alerts: []}

  - name: a hanging transaction fires, but completing transactions do not
    interval: 1m
    input_series:
      - series: 'loader_open_transaction_records{job="app", topic="t", table="db.t", instance="a", partition="0"}'
        values: 1+5x30
      - series: 'loader_lag_records{job="app", topic="t", table="db.t", instance="a", partition="0"}'
        values: 0x30
      - series: 'loader_open_transaction_records{job="app", topic="t", table="db.t", instance="a", partition="1"}'
        values: 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2 9+1x2
      - series: 'loader_open_transaction_records{job="app", topic="t", table="db.t", instance="a", partition="2"}'
        values: 10x30
      - series: 'loader_lag_records{job="app", topic="t", table="db.t", instance="a", partition="2"}'
        values: 10x30
    alert_rule_test:
      - {alertname: LoaderBlockedByTransaction, eval_time: 15m, exp_alerts: []}
      - alertname: LoaderBlockedByTransaction
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, topic: t, partition: "0"}
            exp_annotations:
              summary: An open transaction blocks partition 0 of t.
              runbook_url: docs/runbook.md#loaderblockedbytransaction

  - name: the first dead letter of a column fires, and so do later ones
    interval: 1m
    input_series:
      - series: 'loader_dead_letters_total{job="app", topic="t", table="db.t", instance="a", stage="decode"}'
        values: 0x59 4x10
      - series: 'loader_dead_letters_total{job="app", topic="t", table="db.t", instance="a", stage="decode", column="ip"}'
        values: _x10 1x60
    alert_rule_test:
      - {alertname: LoaderDeadLetters, eval_time: 9m, exp_alerts: []}
      - alertname: LoaderDeadLetters
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, topic: t, table: db.t, column: ip}
            exp_annotations:
              summary: Records of t were dead-lettered for table db.t, column ip.
              runbook_url: docs/runbook.md#loaderdeadletters
      - {alertname: LoaderDeadLetters, eval_time: 40m, exp_alerts: []}
      - alertname: LoaderDeadLetters
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, topic: t, table: db.t}
            exp_annotations:
              summary: Records of t were dead-lettered for table db.t.
              runbook_url: docs/runbook.md#loaderdeadletters

  - name: only a recovery with unverified views fires
    interval: 1m
    input_series:
      - series: 'loader_recoveries_total{job="app", topic="t", table="db.t", instance="a", outcome="ended"}'
        values: 0+1x90
      - series: 'loader_recoveries_total{job="app", topic="t", table="db.t", instance="a", outcome="views_unsure"}'
        values: _x10 1x80
    alert_rule_test:
      - {alertname: LoaderViewsUnsure, eval_time: 9m, exp_alerts: []}
      - alertname: LoaderViewsUnsure
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, topic: t, table: db.t}
            exp_annotations:
              summary: The views of db.t may be missing rows.
              runbook_url: docs/runbook.md#loaderviewsunsure
      - {alertname: LoaderViewsUnsure, eval_time: 80m, exp_alerts: []}

  - name: metrics of other programs are ignored
    interval: 1m
    input_series:
      - series: 'loader_build_info{job="app", instance="a"}'
        values: 1x30
      - series: 'loader_memory_limit_bytes{job="app", instance="a"}'
        values: 100x30
      - series: 'process_resident_memory_bytes{job="app", instance="a"}'
        values: 50x5 98x24
      - series: 'process_resident_memory_bytes{job="other", instance="b"}'
        values: 900x30
      - series: 'process_start_time_seconds{job="app", instance="a"}'
        values: 1x5 2x5 3x5 4x12
      - series: 'process_start_time_seconds{job="other", instance="b"}'
        values: 1+1x30
    alert_rule_test:
      - {alertname: LoaderMemoryHigh, eval_time: 15m, exp_alerts: []}
      - alertname: LoaderMemoryHigh
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, instance: a}
            exp_annotations:
              summary: a uses 98% of its memory limit.
              runbook_url: docs/runbook.md#loadermemoryhigh
      - {alertname: LoaderRestarting, eval_time: 15m, exp_alerts: []}
      - alertname: LoaderRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: app, instance: a}
            exp_annotations:
              summary: a has restarted 3 times in 30 minutes.
              runbook_url: docs/runbook.md#loaderrestarting
