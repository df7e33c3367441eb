# Shared by the sidecar, the Deployment and the Job. The keys are flag names. The files under
# /run/secrets/loader are the keys of a Secret named loader: see docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: loader
data:
  loader.yaml: |
    brokers: [kafka-1.example.com:9096, kafka-2.example.com:9096]
    kafka-sasl: SCRAM-SHA-512
    kafka-user: loader
    kafka-password-file: /run/secrets/loader/kafka-password
    clickhouse: clickhouse://loader@clickhouse.example.com:9440/app?secure=true
    clickhouse-password-file: /run/secrets/loader/clickhouse-password
    routes:
      - {topic: audit, table: audit_events}
      - {topic: sagas, table: saga_events}
