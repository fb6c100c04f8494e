# Servers for trying id3sql on this machine.
#
#   docker compose up --wait
#   id3sql demo --db mysql://id3sql:id3sql@127.0.0.1:3306/id3sql
#
#   docker compose --profile postgresql up --wait
#   id3sql demo --db postgresql://id3sql:id3sql@127.0.0.1:5432/id3sql
#
# Set MYSQL_PORT or POSTGRESQL_PORT if a port is taken.
services:
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_DATABASE: id3sql
      MYSQL_USER: id3sql
      MYSQL_PASSWORD: id3sql
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    ports:
      - "127.0.0.1:${MYSQL_PORT:-3306}:3306"
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP, because the image's set-up server answers on the socket too early.
      test: [CMD, mysql, --host=127.0.0.1, --user=id3sql, --password=id3sql, --execute=SELECT 1]
      interval: 2s
      retries: 60

  postgresql:
    image: postgres:15
    profiles: [postgresql]
    environment:
      POSTGRES_DB: id3sql
      POSTGRES_USER: id3sql
      POSTGRES_PASSWORD: id3sql
    ports:
      - "127.0.0.1:${POSTGRESQL_PORT:-5432}:5432"
    volumes:
      - postgresql:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=id3sql]
      interval: 2s
      retries: 60

volumes:
  mysql:
  postgresql:
