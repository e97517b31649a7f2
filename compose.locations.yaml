# A coordinator, a Temporal server and three locations' workers on one machine, to try them out:
#   export TEMPORAL_KEY=$(openssl rand -base64 32)
#   SYNTHMON_PROJECT=/srv/monitoring docker compose -f compose.yaml -f compose.locations.yaml up --detach --build
# The project's synthmon.yaml needs this line. See docs/check-from-other-locations.md.
#   temporal: {address: "temporal:7233", encryption_key: "${TEMPORAL_KEY}"}

x-key: &key
  TEMPORAL_KEY: ${TEMPORAL_KEY:?make one with openssl rand -base64 32}

# A worker gets none of the project, and can write only to memory.
x-worker: &worker
  build: .
  pull_policy: build
  depends_on: [temporal]
  environment:
    <<: *key
    HOME: /tmp
  volumes: ["./worker.example.yaml:/project/synthmon.yaml:ro"]
  read_only: true
  tmpfs: [/tmp, /data]
  shm_size: 2gb
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    disable: true # the coordinator tells you when a location is silent
  restart: unless-stopped
  stop_grace_period: 40s
  logging:
    driver: local

services:
  synthmon:
    environment: *key

  # The development server. It asks for no password, so its port is not published. Every attempt's screenshots pass
  # through it, so it keeps them in a file and caches few. The file goes with the container, which costs only the
  # attempts that are under way. Temporal 1.31.0 never deletes expired activities from it, so recreate the container
  # now and then.
  temporal:
    image: &temporal temporalio/temporal:${SYNTHMON_TEMPORAL_TAG:-latest}
    command:
      - server
      - start-dev
      - --headless
      - --ip=0.0.0.0
      - --db-filename=/tmp/temporal.db
      - --dynamic-config-value=activity.enableStandalone=true
      - --dynamic-config-value=history.hostLevelCacheMaxSize=64
    restart: unless-stopped

  # The server has no option for this, and would keep each attempt for a day. It is tried until the server is up.
  temporal-retention:
    image: *temporal
    command: [operator, namespace, update, "--address=temporal:7233", --namespace=default, --retention=1h]
    depends_on: [temporal]
    restart: on-failure

  north:
    <<: *worker
    command: [synthmon, worker, --location, north]
  south:
    <<: *worker
    command: [synthmon, worker, --location, south]
  east:
    <<: *worker
    command: [synthmon, worker, --location, east]
