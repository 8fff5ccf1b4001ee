# docker compose up --scale worker=3
# docker compose --profile api --profile proxy --profile discord --profile telegram up
# Secrets go in a file named .env beside this one, and each container gets only those that it names
# below. Other settings go in offturn.env, which all of them read. See docs/guides/cluster.md.

x-redis: &redis
  OFFTURN_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-database: &database
  OFFTURN_DATABASE_URL: postgresql://offturn:${POSTGRES_PASSWORD:?set it in .env}@postgres/offturn

x-offturn: &offturn
  build: .
  restart: unless-stopped
  env_file:
    - path: offturn.env
      required: false
  depends_on:
    redis:
      condition: service_healthy

x-after-both: &after-both
  redis:
    condition: service_healthy
  postgres:
    condition: service_healthy

services:
  redis:
    image: redis:7.4
    # With `always`, an event is on disk before its sender is told that it was taken.
    command: ["redis-server", "--appendonly", "yes", "--appendfsync", "always",
              "--maxmemory-policy", "noeviction", "--requirepass", "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 12

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: offturn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "offturn"]
      interval: 5s
      retries: 12

  worker:
    <<: *offturn
    command: ["worker"]
    depends_on: *after-both
    environment:
      <<: [*redis, *database]
      ANTHROPIC_API_KEY:
      OFFTURN_OPENAI_API_KEY:
      OFFTURN_SECRET_KEY:
    stop_grace_period: 150s  # Long enough for a summary under way to finish.
    healthcheck:
      test: ["CMD", "offturn", "status", "--check"]
      interval: 30s
      timeout: 20s
      start_period: 30s

  api:
    <<: *offturn
    profiles: ["api"]
    command: ["api", "--host", "0.0.0.0"]
    depends_on: *after-both
    environment:
      <<: [*redis, *database]
      OFFTURN_API_TOKEN:
    ports: ["127.0.0.1:7380:7380"]
    healthcheck:
      test: ["CMD", "python", "-c",
             "import urllib.request as r; r.urlopen('http://127.0.0.1:7380/healthz')"]
      interval: 30s
      start_period: 30s

  proxy:
    <<: *offturn
    profiles: ["proxy"]
    # In a container it listens on every address, so it needs a token.
    command: ["proxy", "--host", "0.0.0.0"]
    environment:
      <<: *redis
      OFFTURN_PROXY_TOKEN:
    ports: ["127.0.0.1:7381:7381"]
    stop_grace_period: 125s  # Long enough for the answers under way to finish.
    healthcheck:
      test: ["CMD", "python", "-c",
             "import urllib.request as r; r.urlopen('http://127.0.0.1:7381/healthz')"]
      interval: 30s
      start_period: 30s

  discord:
    <<: *offturn
    profiles: ["discord"]
    command: ["bot", "discord"]
    restart: on-failure:3  # Discord bans an address that keeps sending a bad token.
    environment:
      <<: *redis
      OFFTURN_DISCORD_TOKEN:

  telegram:
    <<: *offturn
    profiles: ["telegram"]
    command: ["bot", "telegram"]
    restart: on-failure:3
    environment:
      <<: *redis
      OFFTURN_TELEGRAM_TOKEN:

volumes:
  redis:
  postgres:
