# No rule depends on the job name, because a sidecar has the job name of its application.
groups:
  - name: loader
    rules:
      - alert: LoaderNotScraped
        expr: absent(loader_build_info)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus is not scraping any loader.
          runbook_url: docs/runbook.md#loadernotscraped

      - alert: LoaderRouteMissing
        expr: |
          group by (job, topic, table) (last_over_time(loader_route_up[1d]))
          unless group by (job, topic, table) (loader_route_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No process loads {{ $labels.topic }} into {{ $labels.table }}.
          runbook_url: docs/runbook.md#loaderroutemissing

      - alert: LoaderRouteStopped
        expr: max by (job, topic, table) (loader_route_stopped) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Loading {{ $labels.topic }} into {{ $labels.table }} has stopped.
          runbook_url: docs/runbook.md#loaderroutestopped

      # The reason label is aggregated away, because a change of reason would reset the `for` timer.
      - alert: LoaderWaiting
        expr: max by (job, topic, table) (loader_waiting) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Loading {{ $labels.topic }} into {{ $labels.table }} is blocked and retrying.
          runbook_url: docs/runbook.md#loaderwaiting

      - alert: LoaderLagging
        expr: max by (job, topic, table) (loader_lag_seconds) > 300
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is {{ $value | humanizeDuration }} behind {{ $labels.topic }}."
          runbook_url: docs/runbook.md#loaderlagging

      # When transactions complete normally, the gauge decreases periodically and records become readable.
      - alert: LoaderBlockedByTransaction
        expr: |
          group by (job, topic, partition) (
            loader_open_transaction_records > 0 and resets(loader_open_transaction_records[5m]) == 0
          )
          unless on (job, topic, partition) max_over_time(loader_lag_records[5m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: An open transaction blocks partition {{ $labels.partition }} of {{ $labels.topic }}.
          runbook_url: docs/runbook.md#loaderblockedbytransaction

      # A column's series appears with its first dead letter, which increase() would miss.
      - alert: LoaderDeadLetters
        expr: |
          group by (job, topic, table, column) (
            increase(loader_dead_letters_total[15m]) > 0
            or (loader_dead_letters_total > 0 unless last_over_time(loader_dead_letters_total[1h] offset 15m))
          )
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.topic }} were dead-lettered for table {{ $labels.table }}{{ with $labels.column }}, column {{ . }}{{ end }}.
          runbook_url: docs/runbook.md#loaderdeadletters

      - alert: LoaderViewsUnsure
        expr: |
          group by (job, topic, table) (
            increase(loader_recoveries_total{outcome="views_unsure"}[1h]) > 0
            or (loader_recoveries_total{outcome="views_unsure"} unless last_over_time(loader_recoveries_total{outcome="views_unsure"}[1h] offset 1h))
          )
        labels: {severity: warning}
        annotations:
          summary: The views of {{ $labels.table }} may be missing rows.
          runbook_url: docs/runbook.md#loaderviewsunsure

      - alert: LoaderMemoryHigh
        expr: process_resident_memory_bytes / loader_memory_limit_bytes > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit."
          runbook_url: docs/runbook.md#loadermemoryhigh

      - alert: LoaderRestarting
        expr: changes(process_start_time_seconds[30m]) > 2 and on (job, instance) last_over_time(loader_build_info[30m])
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
          runbook_url: docs/runbook.md#loaderrestarting
