# First write the secrets to .env, as docs/deployment.md says under "Docker".
#
# One hub on SQLite, at 127.0.0.1:4000:
#   docker compose up -d --scale sidecar=3
#
# Two hubs on PostgreSQL, at 127.0.0.1:4001 and 4002:
#   docker compose --profile postgres up -d --scale fleet-sidecar=3 fleet-sidecar
name: muster

x-hub-environment: &hub-environment
  MUSTER_ADMIN_TOKEN: ${MUSTER_ADMIN_TOKEN:?write .env as docs/deployment.md says}
  MUSTER_AGENT_TOKEN: ${MUSTER_AGENT_TOKEN:?write .env as docs/deployment.md says}

x-hub: &hub
  build: .
  command: [hub]
  restart: unless-stopped
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:4000/health').then((answer) => process.exit(answer.ok ? 0 : 1))"]
    interval: 5s
    timeout: 5s
    start_period: 30s

x-postgres-hub: &postgres-hub
  <<: *hub
  profiles: [postgres]
  networks: [default, database]
  environment:
    <<: *hub-environment
    MUSTER_DATABASE_URL: postgres://muster:${MUSTER_POSTGRES_PASSWORD:-}@postgres/muster
  depends_on:
    postgres: { condition: service_healthy }

x-sidecar-environment: &sidecar-environment
  MUSTER_TOKEN: ${MUSTER_AGENT_TOKEN:?write .env as docs/deployment.md says}
  MUSTER_ALLOW_COMMANDS: "true"
  MUSTER_DRAIN_TIMEOUT: 30m

# Each replica is named after its container's id, and has a volume of its own for its journal.
x-sidecar: &sidecar
  build: .
  command: [sidecar]
  restart: unless-stopped
  # Longer than the drain timeout, so that the sidecar hands back what is left before Docker kills it.
  stop_grace_period: 31m

services:
  hub:
    <<: *hub
    environment: *hub-environment
    ports: ["127.0.0.1:4000:4000"]
    volumes: ["hub-data:/data"]

  sidecar:
    <<: *sidecar
    environment:
      <<: *sidecar-environment
      MUSTER_HUB: http://hub:4000
    depends_on:
      hub: { condition: service_healthy }

  postgres:
    image: postgres:15-bookworm
    profiles: [postgres]
    restart: unless-stopped
    networks: [database]
    environment:
      POSTGRES_USER: muster
      POSTGRES_PASSWORD: ${MUSTER_POSTGRES_PASSWORD:-}
    volumes: ["postgres-data:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets a new database up listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=muster]
      interval: 2s
      start_period: 30s

  hub-a:
    <<: *postgres-hub
    ports: ["127.0.0.1:4001:4000"]

  hub-b:
    <<: *postgres-hub
    ports: ["127.0.0.1:4002:4000"]

  fleet-sidecar:
    <<: *sidecar
    profiles: [postgres]
    environment:
      <<: *sidecar-environment
      MUSTER_HUB: http://hub-a:4000,http://hub-b:4000
    depends_on:
      hub-a: { condition: service_healthy }
      hub-b: { condition: service_healthy }

networks:
  # Tasks run on the default network, and cannot reach the database.
  database:
    internal: true

volumes:
  hub-data:
  postgres-data:
