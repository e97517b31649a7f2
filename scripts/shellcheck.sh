#!/bin/sh
# Check every shell script in the repository, and the boot script in the template.
set -eu
. scripts/common.sh

if ! command -v shellcheck >/dev/null; then
    command -v apt-get >/dev/null || fail "Install shellcheck, then try again."
    apt_update
    apt_install shellcheck
fi

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
.venv/bin/python -m tests.deploy.template "$folder"
shellcheck .ci/run "$folder"/*
find . -name '.?*' -prune -o -name build -prune -o -type f -name '*.sh' -exec shellcheck --external-sources {} +
