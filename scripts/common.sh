# shellcheck shell=sh
# Shared by the set-up scripts, which run from the repository's root.

fail() {
    echo "$*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "This needs root, and there is no sudo. Run it as root, then try again: $*"
    fi
}

apt_update() {
    # One broken third-party source fails the update, though the packages we need are listed.
    as_root apt-get update -qq || echo "apt-get update failed; trying with the lists already here." >&2
}

apt_install() {
    echo "Installing $* with apt."
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}
