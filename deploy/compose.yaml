# Forenote on Kafka and PostgreSQL, on one host. See docs/operations.md.
#   cp env.example .env     (then fill in the passwords)
#   docker compose up --build --detach
name: forenote

x-forenote: &forenote
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  stop_grace_period: 45s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: { condition: service_healthy }
    postgres: { condition: service_healthy }

services:
  # Polls the sources, publishes to Kafka, sends the alerts and serves the page.
  service:
    <<: *forenote
    command: [run]
    env_file:
      - path: channels.env # what url_env settings name
        required: false
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      FORENOTE_WEB_PASSWORD: ${FORENOTE_WEB_PASSWORD:?set it in .env}
      FORENOTE_METRICS_PASSWORD: ${FORENOTE_METRICS_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - service:/var/lib/forenote
      - ./forenote.toml:/var/lib/forenote/forenote.toml:ro
      - ./incoming:/var/lib/forenote/incoming:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:8470/health')"]
      start_period: 1m

  worker:
    <<: *forenote
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9470"]
    deploy:
      replicas: 2
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - ./forenote.toml:/var/lib/forenote/forenote.toml:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:9470/health')"]
      start_period: 1m

  # One broker without a login: whoever can run a program on this host can read and write its topics.
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1" # with no replica, only the disk outlives a power cut
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_HEAP_OPTS: -Xmx512m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 20s
      timeout: 20s
      start_period: 1m

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_DB: forenote
      POSTGRES_USER: forenote
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      FORENOTE_READER_PASSWORD: ${FORENOTE_READER_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./grafana/reader.sql:/docker-entrypoint-initdb.d/reader.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, forenote]
      interval: 5s
      start_period: 1m

  # It has no login, so it has no published port either.
  prometheus:
    image: prom/prometheus:v3.13.3
    restart: unless-stopped
    secrets: [metrics_password]
    volumes:
      - prometheus:/prometheus
      - ./prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in .env}
      # Each of these would have Grafana, or the browser that shows it, contact the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true" # both data sources come with the image
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
      FORENOTE_READER_PASSWORD: ${FORENOTE_READER_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning/datasources/forenote.yml:/etc/grafana/provisioning/datasources/forenote.yml:ro
      - ./grafana/provisioning/dashboards/forenote.yml:/etc/grafana/provisioning/dashboards/forenote.yml:ro
      - ./grafana/provisioning-postgresql/datasources/forenote-postgresql.yml:/etc/grafana/provisioning/datasources/forenote-postgresql.yml:ro
      - ./grafana/provisioning-postgresql/dashboards/forenote-postgresql.yml:/etc/grafana/provisioning/dashboards/forenote-postgresql.yml:ro
      - ./grafana/dashboards:/etc/grafana/forenote:ro

secrets:
  metrics_password:
    environment: FORENOTE_METRICS_PASSWORD

volumes:
  service:
  kafka:
  postgres:
  prometheus:
  grafana:
