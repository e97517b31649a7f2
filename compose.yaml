# synthmon on one machine:  SYNTHMON_PROJECT=/srv/monitoring docker compose up --detach --build
# Secrets come from the project's own .env, which user 1000 must be able to read. See docs/deploy-to-ec2.md.
name: synthmon

services:
  synthmon:
    build: .
    image: synthmon
    pull_policy: build # no registry has it, and a stranger's image of that name must never be pulled
    # No password is needed while the port is published to this machine alone.
    command: [synthmon, up, --host, 0.0.0.0, --no-password]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ${SYNTHMON_PROJECT:-.}:/project:ro
      - data:/data
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
    logging:
      driver: local # which rotates

  # Browsers in a container of their own. Add `--profile grid` to the command, and this to synthmon.yaml:
  #   browser: {remote_url: "http://grid:4444"}
  grid:
    profiles: [grid]
    image: selenium/standalone-chromium:${SYNTHMON_GRID_TAG:-latest}
    environment:
      SE_NODE_GRID_URL: http://grid:4444 # where a session's WebSocket is said to be
      SE_NODE_MAX_SESSIONS: "4" # `workers`, and room for `run` and `doctor`
      SE_NODE_OVERRIDE_MAX_SESSIONS: "true"
      SE_NODE_SESSION_TIMEOUT: "3600" # a worker keeps its session between runs
      SE_START_VNC: "false"
    shm_size: 2gb
    restart: unless-stopped

volumes:
  data:
