# Runprint's four services on Kafka and PostgreSQL, for one host. See docs/deployment.md.
name: runprint

x-service: &service
  image: ${RUNPRINT_IMAGE:-localhost/runprint}
  pull_policy: ${RUNPRINT_PULL:-never}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  networks: [backends, default]
  volumes: ["./secrets:/etc/runprint:ro"]
  env_file: [{ path: services.env, required: false }]
  environment:
    RUNPRINT_DATABASE: postgres://runprint@postgres/runprint
    PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    RUNPRINT_KAFKA_BROKERS: kafka:9092
    RUNPRINT_INGEST_LISTEN: 0.0.0.0:7410
    RUNPRINT_API_LISTEN: 0.0.0.0:7411
    RUNPRINT_WEB_LISTEN: 0.0.0.0:7412
    RUNPRINT_WEBHOOK_LISTEN: 0.0.0.0:7413
    # Between containers. Before publishing a port beyond loopback, set a certificate.
    RUNPRINT_ALLOW_PLAINTEXT: "true"
  depends_on:
    migrate: { condition: service_completed_successfully }

x-with-github: &with-github
  - { path: services.env, required: false }
  - { path: github.env, required: false }

services:
  ingest:
    <<: *service
    command: [ingest]
    ports: ["${PUBLISH_ON:-127.0.0.1}:7410:7410"]

  profiler:
    <<: *service
    command: [profiler]
    networks: [backends]

  commenter:
    <<: *service
    command: [commenter]
    env_file: *with-github
    ports: ["${PUBLISH_ON:-127.0.0.1}:7413:7413"]

  api:
    <<: *service
    command: [api]
    env_file: *with-github
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:7411:7411
      - ${PUBLISH_ON:-127.0.0.1}:7412:7412

  migrate:
    <<: *service
    command: [migrate]
    restart: "no"
    networks: [backends]
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }

  # Only for runners on this same host: docker compose --profile agent up
  agent:
    profiles: [agent]
    image: ${RUNPRINT_AGENT_IMAGE:-localhost/runprint-agent}
    pull_policy: ${RUNPRINT_PULL:-never}
    command: [run, --token-file, /run/secrets/agent-token]
    restart: unless-stopped
    user: "0"
    read_only: true
    pid: host
    uts: host
    cgroup: host
    network_mode: host
    cap_drop: [ALL]
    # SYS_ADMIN stands for BPF and PERFMON, which Docker 20.10 does not know.
    cap_add: [SYS_ADMIN, NET_ADMIN, SYS_PTRACE, DAC_READ_SEARCH]
    # Docker's AppArmor profile hides the host's processes.
    security_opt: ["no-new-privileges:true", "apparmor:unconfined"]
    secrets: [agent-token]
    volumes:
      - agent:/var/lib/runprint-agent
      - /run/runprint:/run/runprint
      - /sys/fs/bpf:/sys/fs/bpf

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    networks: [backends]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: cnVucHJpbnQtY29tcG9zZQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      # With no replica, only the disk makes an acknowledged batch survive a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/kafka/9092"]
      interval: 5s
      start_period: 3m

  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [backends]
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: runprint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    healthcheck:
      # By TCP, on which it does not listen while it is first being set up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, runprint]
      interval: 5s
      start_period: 3m

networks:
  backends:
    internal: true

secrets:
  agent-token:
    file: agent-token

volumes:
  agent:
  kafka:
  postgres:
