# cmd/stylecheck has the style rules for which there is no linter.
version: "2"

run:
  build-tags: [apache, cluster, deploy] # tests that need more than make test has

linters:
  default: none
  enable:
    - bodyclose # an unclosed response leaks its connection
    - depguard # enforces the layers, and keeps development code out of the binary
    - durationcheck # a duration times a duration is never meant
    - errcheck # a dropped error can be a dropped record
    - errorlint # errors are classed through their wrappers, so == and type switches misclass them
    - forbidigo # only main may end the process: anywhere else it skips commits and cleanup
    - gocheckcompilerdirectives # a misspelled //go: line is silently ignored
    - gocognit # a function that is too complex has several jobs
    - govet # copied locks, lost cancels, wrong format verbs
    - ineffassign # a value that is never read is often an error that is never checked
    - lll # a long line hides its second half
    - misspell # messages are searched for, and a typo hides them
    - nolintlint # an exception names its rule and gives its reason
    - revive # control flow and names, as configured below
    - staticcheck # misused APIs and code that cannot do what it says
    - unconvert # a needless conversion hides the ones that narrow a value
    - unused # dead code misleads
  settings:
    depguard:
      rules:
        product:
          files:
            - "!$test"
            - "!**/bench/**"
            - "!**/test/**"
            - "!**/devstack/**"
            - "!**/testkit/**"
          deny:
            - { pkg: loader/internal/devstack, desc: the loader starts no servers }
            - { pkg: loader/internal/testkit, desc: for tests only }
            - { pkg: loader/internal/workload, desc: for tests and benchmarks only }
            - { pkg: github.com/ebitengine/purego, desc: the loader is a static binary }
            - { pkg: github.com/twmb/franz-go/pkg/kfake, desc: for tests only }
        values: # Layer 0: values and utilities, without I/O
          list-mode: lax
          files: [
            "!$test", "**/internal/chsql/**", "**/internal/chtype/**", "**/internal/columns/**",
            "**/internal/jsonline/**", "**/internal/memory/**", "**/internal/offset/**", "**/internal/outcome/**",
            "**/internal/poll/**", "**/internal/schemaid/**", "**/internal/secret/**", "**/internal/table/**",
            "**/internal/version/**", "**/internal/wait/**"]
          deny: &all-packages [{ pkg: loader/, desc: "not in a lower layer; see docs/architecture.md" }]
          allow: [
            loader/internal/chsql, loader/internal/offset, loader/internal/wait]
        protocol: # Layer 1: the delivery protocol and the record formats, without I/O
          list-mode: lax
          files: [
            "!$test", "**/internal/delivery/**", "**/internal/record/**", "**/internal/decode/**",
            "**/internal/stream/**"]
          deny: *all-packages
          allow: [
            loader/internal/chsql, loader/internal/chtype, loader/internal/columns, loader/internal/jsonline,
            loader/internal/memory, loader/internal/offset, loader/internal/outcome, loader/internal/poll,
            loader/internal/schemaid, loader/internal/secret, loader/internal/table, loader/internal/version,
            loader/internal/wait, loader/internal/record, loader/internal/decode]
        kafka: # Layer 2: Kafka and the schema registry
          list-mode: lax
          files: [
            "!$test", "**/internal/kafka/**", "**/internal/consumer/**", "**/internal/dlq/**", "**/internal/lag/**",
            "**/internal/registry/**"]
          deny: *all-packages
          allow: [
            loader/internal/chsql, loader/internal/chtype, loader/internal/columns, loader/internal/jsonline,
            loader/internal/memory, loader/internal/offset, loader/internal/outcome, loader/internal/poll,
            loader/internal/schemaid, loader/internal/secret, loader/internal/table, loader/internal/version,
            loader/internal/wait, loader/internal/delivery, loader/internal/record, loader/internal/kafka,
            loader/internal/consumer]
        clickhouse: # Layer 2: ClickHouse
          list-mode: lax
          files: [
            "!$test", "**/internal/clickhouse/**", "**/internal/catalog/**", "**/internal/sink/**",
            "**/internal/migrate/**", "**/internal/report/**", "**/internal/metrics/**"]
          deny: *all-packages
          allow: [
            loader/internal/chsql, loader/internal/chtype, loader/internal/columns, loader/internal/jsonline,
            loader/internal/memory, loader/internal/offset, loader/internal/outcome, loader/internal/poll,
            loader/internal/schemaid, loader/internal/secret, loader/internal/table, loader/internal/version,
            loader/internal/wait, loader/internal/delivery, loader/internal/clickhouse, loader/internal/catalog,
            loader/schema]
        pipeline: # Layer 3: a route's components
          files: ["**/internal/pipeline/**"]
          deny:
            - { pkg: loader/internal/backfill, desc: in a higher layer }
            - { pkg: loader/internal/check, desc: in a higher layer }
            - { pkg: loader/internal/config, desc: in a higher layer }
            - { pkg: loader/internal/live, desc: in a higher layer }
            - { pkg: loader/internal/rollup, desc: in a higher layer }
            - { pkg: loader/internal/status, desc: in a higher layer }
            - { pkg: loader/internal/supervisor, desc: in a higher layer }
            - { pkg: loader/internal/verify, desc: in a higher layer }
        jobs: # Layer 4: one package for each command
          files: ["!$test", "**/internal/backfill/**", "**/internal/check/**", "**/internal/live/**", "**/internal/rollup/**", "**/internal/status/**", "**/internal/supervisor/**", "**/internal/verify/**"]
          deny:
            - { pkg: loader/internal/config, desc: in a higher layer }
        ch-go:
          files: [
            "**/internal/**", "**/cmd/loader/**", "**/schema/**", "!$test", "!**/internal/catalog/**",
            "!**/internal/clickhouse/**", "!**/internal/columns/**", "!**/internal/sink/**",
            "!**/internal/devstack/**"]
          deny: [{ pkg: github.com/ClickHouse/ch-go, desc: use package clickhouse }]
        franz-go:
          files: [
            "**/internal/**", "**/cmd/loader/**", "**/schema/**", "!$test", "!**/internal/consumer/**",
            "!**/internal/dlq/**", "!**/internal/kafka/**", "!**/internal/record/**", "!**/internal/registry/**",
            "!**/internal/devstack/**", "!**/internal/testkit/**", "!**/internal/workload/**"]
          deny: [{ pkg: github.com/twmb/franz-go, desc: use package kafka }]
    errcheck:
      exclude-functions:
        # Text for a terminal: there is nowhere left to report the failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - { pattern: '^(os\.Exit|log\.Fatal.*)$', msg: return an error to main }
    gocognit:
      min-complexity: 30
    govet:
      enable:
        - nilness # a dereference on the branch where the pointer is nil
        - unusedwrite # a write to a copy that was meant for the original
    lll:
      line-length: 140
    misspell:
      locale: US
      ignore-rules: [cancelled] # an order state in the checkout example
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: indent-error-flow # no else after a return
        - name: superfluous-else
        - name: error-naming
        - name: receiver-naming
        - name: var-naming
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, "-QF*"] # without naming, comment form and refactoring hints
  exclusions:
    rules:
      # main and TestMain are where a process ends.
      - { linters: [forbidigo], path: '(^|/)main\.go$|_test\.go$' }
      # A deferred Close releases a connection or a file whose outcome is already known.
      - { linters: [errcheck], source: '^\s*defer .*(\.Close|os\.RemoveAll)\(' }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt # one layout, so diffs show only changes
