# Two nodes on the host's ports 8001 and 8002, for nginx.conf. The variables go in a file named .env beside this.
# Put a value in single quotes there if it holds a $ or a #.

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  stop_grace_period: 75s
  environment:
    COUNTERSIGN_URL: ${COUNTERSIGN_URL:?}
    COUNTERSIGN_SECRET_KEY: ${COUNTERSIGN_SECRET_KEY:?}
    DATABASE_URL: postgresql://countersign@postgres/countersign
    PGPASSWORD: ${POSTGRES_PASSWORD:?}  # apart from the address, where it would have to be percent-encoded
    REDIS_URL: redis://redis
    # Each of these is passed on if it is set:
    COUNTERSIGN_METRICS_TOKEN:
    COUNTERSIGN_PROXY_COUNT:
    HTTPS_PROXY:
    HTTP_PROXY:
    NO_PROXY:
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  one:
    <<: *node
    ports: ["127.0.0.1:8001:8000"]
  two:
    <<: *node
    ports: ["127.0.0.1:8002:8000"]
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: countersign
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "countersign"]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", ""]

volumes:
  postgres:
