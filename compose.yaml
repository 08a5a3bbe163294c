# A Mattermost bot with an HTTP agent, on PostgreSQL. docs/containers.md has the steps.
services:
  threadwise:
    build: .
    restart: unless-stopped
    command: ["run", "--json-logs"]
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      THREADWISE_AGENT__KIND: http
      THREADWISE_AGENT__URL: ${AGENT_URL:?where turns are posted}
      THREADWISE_MATTERMOST__URL: ${MATTERMOST_URL:?the server}
      THREADWISE_MATTERMOST__ALLOW: ${MATTERMOST_ALLOW:?usernames, separated by commas}
      THREADWISE_MATTERMOST__TOKEN_FILE: /run/secrets/mattermost_token
      THREADWISE_STORE__URL_FILE: /run/secrets/store_url
      THREADWISE_HTTP__HOST: 0.0.0.0
      THREADWISE_HTTP__TOKEN_FILE: /run/secrets/http_token
    secrets: [mattermost_token, store_url, http_token]
    ports: ["127.0.0.1:8280:8280"]
    volumes: ["state:/var/lib/threadwise"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 20s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: threadwise
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while the image sets the database up, a server listens on the socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "threadwise"]
      interval: 5s
      retries: 12

secrets:
  mattermost_token: { file: secrets/mattermost_token }
  http_token: { file: secrets/http_token }
  postgres_password: { file: secrets/postgres_password }
  store_url: { file: secrets/store_url }

volumes:
  state:
  postgres:
