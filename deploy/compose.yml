# Two replicas on Postgres. Add POSTGRES_PASSWORD (letters and digits) to .env, then from the
# project's root: docker compose --env-file .env -f deploy/compose.yml up -d
name: jobbot

services:
  jobbot:
    build: { context: .., dockerfile: deploy/Dockerfile }
    env_file: ../.env
    environment:
      JOBBOT_DATABASE: postgresql://jobbot:${POSTGRES_PASSWORD:?set it in .env}@postgres/jobbot
      JOBBOT_HOST: 0.0.0.0
      JOBBOT_PORT: "8080"
    ports: ["127.0.0.1:8080-8081:8080"]
    deploy: { replicas: 2 }
    depends_on:
      postgres: { condition: service_healthy }
    restart: unless-stopped
    stop_grace_period: 20s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: jobbot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=jobbot"]
      interval: 5s
    restart: unless-stopped

volumes:
  postgres:
