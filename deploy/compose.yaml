# stepwell on one host. `sh new-env.sh` writes the .env that this needs. See docs/deployment.md.
name: stepwell

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # which rotates

x-settings: &settings
  STEPWELL_APP: ${STEPWELL_APP:-workflow_app:wf}
  STEPWELL_DATABASE_URL: postgresql://stepwell:${DATABASE_PASSWORD:?run new-env.sh}@postgres:5432/stepwell
  STEPWELL_BROKER_URL: redis://:${REDIS_PASSWORD:?run new-env.sh}@redis:6379/0
  STEPWELL_SECRET_KEY: ${STEPWELL_SECRET_KEY:?add it to .env, as docs/secrets.md says}
  STEPWELL_PUBLIC_URL: ${STEPWELL_PUBLIC_URL:-http://localhost:8000}
  STEPWELL_THREADS: "${WORKER_THREADS:-20}" # 1 if your steps are not thread-safe
  STEPWELL_STEP_TIMEOUT: "600" # the worker's stop_grace_period must be longer

x-stepwell: &stepwell
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    additional_contexts:
      app: ${APP_FOLDER:-../src/stepwell/starter}
  env_file:
    - path: app.env # other settings, and your app's own
      required: false
  environment: *settings
  init: true
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  depends_on:
    publish: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

x-fetch: &fetch >-
  import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1], timeout=9)

services:
  postgres:
    <<: *service
    image: postgres:17.7-bookworm
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run new-env.sh}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --data-checksums
      DATABASE_PASSWORD: ${DATABASE_PASSWORD:?run new-env.sh}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./postgres-init.sql:/docker-entrypoint-initdb.d/stepwell.sql:ro
    shm_size: 256mb
    stop_grace_period: 1m
    healthcheck:
      <<: *check
      # Over TCP, on which the server that runs postgres-init.sql does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=stepwell]

  redis:
    <<: *service
    image: redis:7.4.7-bookworm
    # Until a worker has stored it, a start, emit or signal message is the only copy.
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?run new-env.sh}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run new-env.sh}
    volumes:
      - redis:/data
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, -e, -h, 127.0.0.1, -p, "6379", ping]

  migrate:
    <<: *stepwell
    command: [stepwell, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  publish:
    <<: *stepwell
    command: [stepwell, sync, flows, --publish]
    restart: "no"
    depends_on:
      migrate: { condition: service_completed_successfully }

  worker:
    <<: *stepwell
    command: [stepwell, worker, "--concurrency=${WORKER_PROCESSES:-2}"]
    environment:
      <<: *settings
      STEPWELL_PROBE_PORT: "9465"
      STEPWELL_METRICS_HOST: 0.0.0.0
      STEPWELL_METRICS_PORT: "9464"
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 630s
    healthcheck: &ready
      <<: *check
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9465/readyz"]

  beat:
    <<: *stepwell
    command: [stepwell, beat]
    environment:
      <<: *settings
      STEPWELL_PROBE_PORT: "9465"
    healthcheck: *ready

  web:
    <<: *stepwell
    command: [stepwell, serve, --host=0.0.0.0, --port=8000, --no-link]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 15s
    healthcheck:
      <<: *check
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:8000/readyz"]

  flower:
    <<: *stepwell
    command: [stepwell, flower, --address=0.0.0.0, --port=5555]
    environment:
      <<: *settings
      FLOWER_BASIC_AUTH: operator:${FLOWER_PASSWORD:?run new-env.sh}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:5555/healthcheck"]

volumes:
  postgres:
  redis:
