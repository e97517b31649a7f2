#!/bin/bash
# Runs synthmon on the stack's instance. It comes with each release, and runs as root from that release's folder.
#   host.sh install   try this release and switch to it, or else keep the one before
#   host.sh run       the container, for systemd
#   host.sh refresh   hand the container the role's credentials and the secrets in SSM
set -euo pipefail
umask 022
export HOME=${HOME:-/root} # Run Command sets none

root=${SYNTHMON_ROOT:-} # tests put the whole machine in a folder
base=$root/opt/synthmon
volume=$root/var/lib/synthmon
private=$root/run/synthmon # in memory, so that no secret is on a disk or in a snapshot
units=$root/etc/systemd/system
release=$(dirname "$(readlink -f "$0")")
image=synthmon:$(cat "$release/image-tag")
location=$(cat "$release/location" 2>/dev/null || true) # only a worker's release has one
set -a
# shellcheck source=/dev/null
. "$base/stack.env"
set +a

confined=(--rm --cap-drop ALL --security-opt no-new-privileges)
with_project=(
    --env-file "$base/stack.env"
    --env AWS_CONFIG_FILE=/run/synthmon/aws-config --env AWS_EC2_METADATA_DISABLED=true
    --volume "$private/shared:/run/synthmon:ro" --volume "$release/project:/project:ro"
)

fail() {
    echo "$*" >&2
    exit 1
}

# Run Command keeps only the start of a long output, and the reason for a failure is at its end.
quietly() {
    "$@" >"$base/step.log" 2>&1 || {
        tail -n 30 "$base/step.log" >&2
        return 1
    }
}

# within SECONDS COMMAND...
within() {
    for _ in $(seq "$(($1 / 3))"); do
        "${@:2}" && return
        sleep 3
    done
    return 1
}

# By address and for every container, so no DNS name or redirect gets round it. The host's own requests do not pass
# through PREROUTING, and the raw table comes before all of Docker's rules.
block_metadata() {
    drop iptables 169.254.169.254
    drop ip6tables fd00:ec2::254
}

drop() {
    local rule=(PREROUTING --destination "$2" --jump DROP)
    "$1" --wait --table raw --check "${rule[@]}" 2>/dev/null || "$1" --wait --table raw --insert "${rule[@]}"
}

# share NAME COMMAND...: the command's output becomes that file in the container, whole or not at all.
share() {
    local new
    new=$(mktemp "$private/new.XXXXXX") || return
    if ! "${@:2}" >"$new"; then
        rm -f "$new"
        return 1
    fi
    chmod 644 "$new"
    # The daemon reloads when .env is touched, so leave one that is the same.
    if [ -e "$private/shared/$1" ] && [ "$(<"$new")" = "$(<"$private/shared/$1")" ]; then
        rm "$new"
    else
        mv "$new" "$private/shared/$1"
    fi
}

secrets_as_dotenv() {
    local json
    json=$(aws ssm get-parameters-by-path --path "/synthmon/$SYNTHMON_NAME/env" --with-decryption --output json) || return
    printf %s "$json" | python3 -c '
import json, sys
escapes = str.maketrans({"\\": "\\\\", "\"": "\\\"", "\r": "\\r"})
for one in sorted(json.load(sys.stdin.buffer)["Parameters"], key=lambda one: one["Name"]):
    line = "%s=\"%s\"\n" % (one["Name"].rpartition("/")[2], one["Value"].translate(escapes))
    sys.stdout.buffer.write(line.encode())'
}

# The container gets the role's credentials in a file, so that it can be cut off from the metadata address altogether.
refresh() {
    local status=0
    mkdir -p "$private/shared"
    chmod 700 "$private"
    share aws-config printf '[default]\ncredential_process = cat /run/synthmon/credentials.json\n' || status=1
    share credentials.json aws configure export-credentials --format process || status=1
    share env secrets_as_dotenv || status=1
    return "$status"
}

run() {
    block_metadata
    refresh || [ -e "$private/shared/env" ] # the last secrets will do while SSM is away
    docker rm --force synthmon >/dev/null 2>&1 || true
    local role=(--volume "$volume/data:/data" --publish 127.0.0.1:8080:8080
        "$image" synthmon up --host 0.0.0.0 --no-password)
    # A worker can write only to memory, so nothing of a signed-in page reaches the disk.
    [ -z "$location" ] || role=(--read-only --tmpfs /tmp --tmpfs /data --shm-size 2g --env HOME=/tmp
        --health-cmd "synthmon worker --location $location --check" --health-interval 60s --health-timeout 30s
        "$image" synthmon worker --location "$location")
    exec docker run --name synthmon "${confined[@]}" "${with_project[@]}" --log-driver awslogs \
        --log-opt mode=non-blocking --log-opt "awslogs-region=$AWS_REGION" \
        --log-opt "awslogs-group=$SYNTHMON_LOG_GROUP" "${role[@]}"
}

mount_volume() {
    local device=$root/dev/sdf found=0 uuid
    mountpoint -q "$volume" && return
    within 300 test -e "$device" || fail "The state volume was not attached."
    blkid --probe "$device" >/dev/null || found=$?
    if [ "$found" = 2 ]; then # nothing on it, so it is new
        quietly mkfs.xfs "$device"
    fi
    uuid=$(blkid --probe --match-tag UUID --output value "$device")
    mkdir -p "$volume"
    grep -q "$uuid" "$root/etc/fstab" || echo "UUID=$uuid $volume xfs defaults,nofail 0 2" >>"$root/etc/fstab"
    mount "$device" "$volume"
    mkdir -p "$volume/data"
    chown 1000:1000 "$volume/data"
    chmod 700 "$volume/data"
}

prepare_machine() {
    # Tried again, since at first boot other installers can hold the package database.
    [ -e "$base/current" ] || within 15 quietly dnf install --assumeyes docker iptables-nft ||
        fail "Docker could not be installed."
    quietly systemctl enable --now docker
    mount_volume
    block_metadata
    refresh || fail "The role's credentials or the secrets in SSM could not be read."
}

same_image() {
    [ "$image" = "synthmon:$(cat "$base/current/image-tag" 2>/dev/null)" ]
}

try_release() {
    if ! same_image; then
        echo "Building the image."
        quietly docker build --pull --tag "$image" "$release/source" || fail "The image did not build."
        quietly docker run "${confined[@]}" "$image" synthmon demo || fail "The demo does not pass in the new image."
    fi
    ln -sfn /run/synthmon/env "$release/project/.env"
    if [ -n "$location" ]; then
        quietly docker run "${confined[@]}" "${with_project[@]}" "$image" synthmon worker --location "$location" --check ||
            fail "The worker cannot reach Temporal from the instance."
    else
        quietly docker run "${confined[@]}" "${with_project[@]}" "$image" synthmon validate ||
            fail "The project is not valid on the instance."
    fi
}

write_units() {
    cat >"$units/synthmon.service" <<END
[Unit]
Description=synthmon
Wants=docker.service network-online.target
After=docker.service network-online.target
RequiresMountsFor=$volume
StartLimitIntervalSec=0

[Service]
ExecStart=$base/current/host.sh run
ExecStop=-/usr/bin/env docker stop --time 30 synthmon
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
END
    cat >"$units/synthmon-refresh.service" <<END
[Unit]
Description=Credentials and secrets for synthmon

[Service]
Type=oneshot
ExecStart=$base/current/host.sh refresh
TimeoutStartSec=100
END
    cat >"$units/synthmon-refresh.timer" <<END
[Timer]
OnCalendar=*:0/2
AccuracySec=5

[Install]
WantedBy=timers.target
END
    systemctl daemon-reload
}

# Just after a switch, the health check still counts the pulses that the container before left.
healthy() {
    [ "$(docker inspect --format '{{.State.Health.Status}}' synthmon 2>/dev/null)" = healthy ] || return
    [ -z "$location" ] || return 0
    [ "$volume/data/daemon.pulse" -nt "$base/started" ] && [ "$volume/data/watcher.pulse" -nt "$base/started" ]
}

start() {
    ln -sfn "$1" "$base/current"
    touch "$base/started"
    quietly systemctl enable --now synthmon.service synthmon-refresh.timer && within 180 healthy
}

# copy_databases FROM TO
copy_databases() {
    mkdir -p "$2" &&
        find "$2" -maxdepth 1 -name '*.db*' -delete &&
        find "$1" -maxdepth 1 -name '*.db*' -exec cp --archive --target-directory "$2" {} +
}

switch() {
    local before
    before=$(readlink "$base/current" || true)
    write_units
    systemctl stop synthmon.service
    rm -rf "$volume/before"
    # A newer synthmon may upgrade the databases, and the older one would then refuse them.
    if [ -n "$before" ] && ! same_image && ! copy_databases "$volume/data" "$volume/before"; then
        rm -rf "$volume/before"
        start "$before" || true
        fail "The state volume has no room for a copy of the databases."
    fi
    start "$release" && return
    journalctl --unit synthmon.service --lines 30 --output cat --no-pager >&2 || true
    [ -n "$before" ] || fail "synthmon did not become healthy."
    systemctl stop synthmon.service
    [ ! -d "$volume/before" ] || copy_databases "$volume/before" "$volume/data" || true
    start "$before" || fail "The new release did not become healthy, and nor did the one before. NOTHING IS MONITORING."
    fail "The new release did not become healthy. The one before is running again."
}

tidy() {
    rm -rf "$volume/before"
    find "$base" -maxdepth 1 -name 'release.*' ! -samefile "$release" -exec rm -rf {} +
    docker image ls synthmon --format '{{.Repository}}:{{.Tag}}' | grep -vxF "$image" | xargs -r docker image rm
    docker builder prune --force --keep-storage 4GB
}

install() {
    prepare_machine
    try_release
    switch
    tidy >/dev/null 2>&1 || true
    echo "synthmon is healthy."
}

case ${1:-} in
install) install ;;
run) run ;;
refresh) refresh ;;
*) fail "Usage: host.sh install|run|refresh" ;;
esac
