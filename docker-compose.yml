# There are no default passwords. They go into URLs, so use letters and digits only:
#
#   (umask 077; for name in MYSQL REDIS RABBITMQ; do echo "${name}_PASSWORD=$(openssl rand -hex 16)"; done >.env)
#   docker compose up --build --wait
#   docker compose run --rm web admin create LOGIN
#
# MariaDB and RabbitMQ take their passwords only at the first start, so keep .env with the volumes.
name: seckill

x-environment: &environment
  DATABASE_URL: mysql://seckill:${MYSQL_PASSWORD:?see the top of docker-compose.yml}@mysql:3306/seckill
  REDIS_URL: redis://:${REDIS_PASSWORD:?see the top of docker-compose.yml}@redis:6379
  AMQP_URL: amqp://seckill:${RABBITMQ_PASSWORD:?see the top of docker-compose.yml}@rabbitmq:5672/%2f
  # Passed on if .env has them. Behind a proxy, set the first two.
  SECKILL_PUBLIC_URL:
  SECKILL_TRUSTED_PROXIES:
  SECKILL_SHOP_NAME:
  SECKILL_TIME_ZONE:
  SECKILL_CURRENCY:
  SECKILL_CLOSE_REGISTRATION:
  SECKILL_CHECKOUT_URL:
  SECKILL_PAYMENT_SECRET:
  SECKILL_WEBHOOK_URL:
  SECKILL_WEBHOOK_SECRET:

x-health-timing: &health-timing
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 60s

x-seckill: &seckill
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  # Every waiting buyer holds a socket.
  ulimits:
    nofile: { soft: 262144, hard: 262144 }
  depends_on:
    mysql: { condition: service_healthy }
    redis: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
  healthcheck:
    <<: *health-timing
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]

services:
  web:
    <<: *seckill
    command: [serve, --no-worker]
    environment:
      <<: *environment
      SECKILL_LISTEN: 0.0.0.0:8080
    ports:
      - ${WEB_PORT:-8080}:8080

  worker:
    <<: *seckill
    command: [worker]
    environment:
      <<: *environment
      SECKILL_HEALTH_LISTEN: 127.0.0.1:8080

  mysql:
    image: mariadb:10.11
    command: [--character-set-server=utf8mb4, --innodb-buffer-pool-size=1G, --max-connections=1000]
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      MARIADB_DATABASE: seckill
      MARIADB_USER: seckill
      MARIADB_PASSWORD: ${MYSQL_PASSWORD}
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
      MARIADB_ROOT_HOST: localhost
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      <<: *health-timing
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]

  redis:
    image: redis:7.2
    command: [redis-server, --appendonly, "yes", --save, "", --requirepass, "${REDIS_PASSWORD}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      <<: *health-timing
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  rabbitmq:
    image: rabbitmq:4.1
    # The data is filed under the host's name, which would otherwise change with each new container.
    hostname: rabbitmq
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      RABBITMQ_DEFAULT_USER: seckill
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD}
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      <<: *health-timing
      # `rabbitmq-diagnostics` would start an Erlang node for every check.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]

volumes:
  mysql:
  redis:
  rabbitmq:
