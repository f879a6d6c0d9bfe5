# The router alone, in front of engines that already run. It needs no model, and no GPU.
#   HEADGATE_WORKER_URLS=http://host.docker.internal:8000 docker/up --engines
name: headgate-router

services:
  router:
    image: headgate:cpu
    pull_policy: never
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [router, --state-dir, /var/lib/headgate/recorder]
    environment:
      HEADGATE_WORKER_URLS: ${HEADGATE_WORKER_URLS:?list the engines, as in http://a:8000,http://b:8000}
      HEADGATE_WORKER_API_KEY: ${HEADGATE_WORKER_API_KEY:-}
      HEADGATE_API_KEY: ${HEADGATE_API_KEY:?run docker/up --engines, which writes the secrets}
      HEADGATE_ADMIN_KEY: ${HEADGATE_ADMIN_KEY:?run docker/up --engines, which writes the secrets}
    env_file:
      - {path: headgate.env, required: false}
    # For an engine on this host, which must listen on more than loopback.
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - router:/var/lib/headgate
    ports: ["127.0.0.1:30000:30000"]
    init: true
    restart: unless-stopped
    stop_grace_period: 75s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:30000/q/health/ready"]
      interval: 5s
      timeout: 4s
      retries: 3
      start_period: 1m

volumes:
  router:
