#!/bin/sh
# Build the Dockerfile, and run `synthmon demo` in the image as the image's own user.
# With no Docker engine it uses buildah, on a base from debootstrap, and so needs no registry.
set -eu
. scripts/common.sh

image=localhost/synthmon-test
base=localhost/synthmon-base:bookworm
# shellcheck disable=SC2016 # for the shell in the image
demo='[ "$(id -un)" = synthmon ] && synthmon demo'

# The base stays in buildah's store for the next time.
make_base() {
    scratch=$(as_root buildah from scratch)
    folder=$(as_root buildah mount "$scratch")
    as_root debootstrap --variant=minbase bookworm "$folder"
    # Debian's own image has the security suite too, and Chromium's releases arrive there.
    mirror=$(as_root cut -d ' ' -f 2 "$folder/etc/apt/sources.list")
    echo "deb $mirror-security bookworm-security main" | as_root tee -a "$folder/etc/apt/sources.list" >/dev/null
    # pip trusts what this machine trusts, in case it is behind a proxy.
    as_root cp /etc/ssl/certs/ca-certificates.crt "$folder/etc/host-ca.crt"
    printf '[global]\ncert = /etc/host-ca.crt\n' | as_root tee "$folder/etc/pip.conf" >/dev/null
    as_root buildah commit --quiet --rm "$scratch" "$base"
}

with_docker() {
    docker build --tag "$image" .
    docker run --rm --cap-drop ALL --security-opt no-new-privileges "$image" sh -c "$demo"
}

with_buildah() {
    if ! command -v buildah >/dev/null || ! as_root sh -c 'command -v debootstrap' >/dev/null; then
        command -v apt-get >/dev/null || fail "Start a Docker engine, or install buildah and debootstrap."
        apt_update
        apt_install buildah debootstrap
    fi
    as_root buildah inspect --type image "$base" >/dev/null 2>&1 || make_base
    # chroot isolation needs no cgroups. Only Docker's format keeps HEALTHCHECK.
    as_root buildah bud --isolation chroot --format docker --layers --pull-never \
        --build-arg "BASE=$base" --tag "$image" .
    container=$(as_root buildah from --pull-never "$image")
    trap 'as_root buildah rm "$container" >/dev/null' EXIT
    as_root buildah run --isolation chroot "$container" -- tini -s -- sh -c "$demo"
}

if docker info >/dev/null 2>&1; then
    with_docker
else
    with_buildah
fi
echo "The image builds, and the demo passes in it as the user synthmon."
