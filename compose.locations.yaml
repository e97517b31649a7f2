# A coordinator, a Temporal server and three locations' workers on one machine, to try them out:
#   export TEMPORAL_KEY=$(openssl rand -base64 32)
#   SYNTHMON_PROJECT=/srv/monitoring docker compose -f compose.yaml -f compose.locations.yaml up --detach --build
# The project's synthmon.yaml needs this line. See docs/locations.md.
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

  # The development server. It asks for no password, so its port is not published. It keeps nothing across a
  # restart, which costs only the attempts that are under way.
  temporal:
    image: temporalio/temporal:${SYNTHMON_TEMPORAL_TAG:-latest}
    command: [server, start-dev, --headless, --ip, 0.0.0.0]
    restart: unless-stopped

  north:
    <<: *worker
    command: [synthmon, worker, --location, north]
  south:
    <<: *worker
    command: [synthmon, worker, --location, south]
  east:
    <<: *worker
    command: [synthmon, worker, --location, east]
