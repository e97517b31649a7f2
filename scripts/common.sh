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

# conda_install PROGRAM PACKAGE puts a program from conda-forge in .venv/bin. It fails where there is no installer.
conda_install() {
    for installer in micromamba mamba conda; do
        command -v "$installer" >/dev/null || continue
        echo "Installing $2 from conda-forge with $installer."
        "$installer" create --yes --quiet --prefix "$PWD/.venv/$1" --override-channels --channel conda-forge "$2" \
            >/dev/null || continue
        ln -sf "../$1/bin/$1" ".venv/bin/$1"
        return 0
    done
    return 1
}
