# A router, workers, Prometheus and Grafana. docker/up writes the secrets to docker/.env and starts it all.
name: headgate

x-environment: &environment
  HEADGATE_MODEL_PATH: ${HEADGATE_MODEL_PATH:-HuggingFaceTB/SmolLM2-135M-Instruct}
  HEADGATE_CLUSTER_SECRET: ${HEADGATE_CLUSTER_SECRET:?run docker/up, which writes the secrets}
  HF_TOKEN: ${HF_TOKEN:-}

x-probe: &probe
  interval: 5s
  timeout: 4s
  retries: 3
  # Long enough to download a large model.
  start_period: 1h

x-contained: &contained
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-service: &service
  <<: *contained
  image: headgate:cpu
  pull_policy: never
  init: true
  stop_grace_period: 75s
  env_file:
    - {path: headgate.env, required: false}

x-worker: &worker
  <<: *service
  environment:
    <<: *environment
    HEADGATE_SHM_DIR: /run/headgate
    HEADGATE_WEIGHT_CACHE_DIR: /models/packed
  volumes:
    - models:/models
    - pools:/run/headgate

services:
  router:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [router, --prefill, "prefill:30001", --decode, "decode:30002", --state-dir, /var/lib/headgate/recorder]
    environment:
      <<: *environment
      HEADGATE_API_KEY: ${HEADGATE_API_KEY:?run docker/up, which writes the secrets}
      HEADGATE_ADMIN_KEY: ${HEADGATE_ADMIN_KEY:?run docker/up, which writes the secrets}
    volumes:
      - models:/models
      - router:/var/lib/headgate
    ports: ["127.0.0.1:30000:30000"]
    # So that it is stopped first, and drains while the workers still serve.
    depends_on: [prefill, decode]
    healthcheck:
      <<: *probe
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:30000/q/health/ready"]

  prefill:
    <<: *worker
    command: [prefill]
    healthcheck:
      <<: *probe
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:30001/q/health/ready"]

  decode:
    <<: *worker
    command: [decode]
    healthcheck:
      <<: *probe
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:30002/q/health/ready"]

  prometheus:
    <<: *contained
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:9090/-/ready"]
      start_period: 1m

  grafana:
    <<: *contained
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run docker/up, which writes the secrets}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/headgate/dashboards/headgate.json
      HEADGATE_DASHBOARDS: /etc/headgate/dashboards
      HEADGATE_PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - ../deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../deploy/grafana/dashboards:/etc/headgate/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]
      start_period: 2m

volumes:
  models:
  router:
  prometheus:
  grafana:
  # One tmpfs for all workers, in which decode reads prefill's pool.
  pools:
    driver_opts: {type: tmpfs, device: tmpfs, o: "uid=10001,gid=10001,mode=0700"}
