# A stack for evaluating the loader on one machine. Its passwords are insecure, so every port is
# bound to loopback. See docs/deploy.md.
name: loader

x-loader: &loader
  build: ../..
  read_only: true
  cap_drop: [ALL]
  environment:
    LOADER_BROKERS: kafka:19092
    LOADER_CLICKHOUSE: clickhouse://loader@clickhouse:9000/app
    LOADER_CLICKHOUSE_PASSWORD: local

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_NUM_PARTITIONS: 4 # Topics are created automatically on the first produce request.

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    ports: ["127.0.0.1:9000:9000", "127.0.0.1:8123:8123"]
    environment:
      CLICKHOUSE_USER: loader
      CLICKHOUSE_PASSWORD: local
    ulimits:
      nofile: 262144
    healthcheck:
      # Uses the service name, because the image first runs a temporary server that listens only on loopback.
      test: [CMD, clickhouse-client, --host, clickhouse, --user, loader, --password, local, --query, SELECT 1]
      interval: 2s
      retries: 60

  migrate:
    <<: *loader
    command: [migrate]
    depends_on:
      clickhouse: {condition: service_healthy}

  loader:
    <<: *loader
    command: [run, --config=/etc/loader/loader.yaml, --listen=:9090, --wait-for-servers]
    volumes: ["./loader.yaml:/etc/loader/loader.yaml:ro"]
    ports: ["127.0.0.1:9091:9090"]
    mem_limit: 512m
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      kafka: {condition: service_started}
      migrate: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["../prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource
    volumes:
      - ./datasources.yaml:/etc/grafana/provisioning/datasources/loader.yaml:ro
      - ./dashboards.yaml:/etc/grafana/provisioning/dashboards/loader.yaml:ro
      - ../grafana:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
