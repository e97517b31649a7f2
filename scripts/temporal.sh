#!/bin/sh
# Make sure that there is a `temporal` command, which holds a server. The tests and `make locations` use it.
set -eu

command -v temporal >/dev/null && exit 0
for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    echo "Installing temporalio-cli from conda-forge with $installer."
    if "$installer" create --yes --quiet --prefix "$PWD/.venv/temporal" --override-channels --channel conda-forge \
        temporalio-cli >/dev/null; then
        ln -sf ../temporal/bin/temporal .venv/bin/temporal
        exit 0
    fi
done
echo "Temporal is not installed, so what needs it will be skipped. Install micromamba, or Temporal's own CLI." >&2
[ "${1:-}" != --required ]
