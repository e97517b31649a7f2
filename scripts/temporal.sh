#!/bin/sh
# Make sure that there is a `temporal` command, which holds a server. The tests and `make locations` use it.
set -eu
. scripts/common.sh

command -v temporal >/dev/null && exit 0
conda_install temporal temporalio-cli && exit 0
echo "Temporal is not installed, so what needs it will be skipped. Install micromamba, or Temporal's own CLI." >&2
[ "${1:-}" != --required ]
