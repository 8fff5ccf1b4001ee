# docker compose up --scale worker=3
# docker compose --profile api --profile proxy --profile discord --profile telegram up
# Settings and secrets go in a file named .env beside this one. See docs/guides/cluster.md.

x-urls: &urls
  OFFTURN_REDIS_URL: redis://:${REDIS_PASSWORD:-offturn}@redis:6379/0
  OFFTURN_DATABASE_URL: postgresql://offturn:${POSTGRES_PASSWORD:-offturn}@postgres/offturn

x-offturn: &offturn
  build: .
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment: *urls
  depends_on:
    redis:
      condition: service_healthy
    postgres:
      condition: service_healthy

services:
  redis:
    image: redis:7.4
    command: ["redis-server", "--appendonly", "yes", "--maxmemory-policy", "noeviction",
              "--requirepass", "${REDIS_PASSWORD:-offturn}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-offturn}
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
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-offturn}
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
    environment:
      <<: *urls
      ANTHROPIC_API_KEY:
    stop_grace_period: 150s  # Long enough for a summary under way to finish.
    healthcheck:
      test: ["CMD", "offturn", "status", "--check"]
      interval: 30s
      timeout: 20s
      start_period: 30s

  api:
    <<: *offturn
    profiles: ["api"]
    # Inside a container it must listen on every address, so it needs a token.
    command: ["api", "--host", "0.0.0.0"]
    environment:
      <<: *urls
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
    # Like the API it needs a token here, which callers send as X-Offturn-Token.
    command: ["proxy", "--host", "0.0.0.0"]
    environment:
      <<: *urls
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
      <<: *urls
      OFFTURN_DISCORD_TOKEN:

  telegram:
    <<: *offturn
    profiles: ["telegram"]
    command: ["bot", "telegram"]
    restart: on-failure:3
    environment:
      <<: *urls
      OFFTURN_TELEGRAM_TOKEN:

volumes:
  redis:
  postgres:
