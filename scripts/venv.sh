#!/bin/sh
# Create .venv with Python 3.11 or newer. One that already has pip is left alone.
set -eu
. scripts/common.sh

if .venv/bin/python -m pip --version >/dev/null 2>&1; then
    exit 0
fi

python=
for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$candidate
        break
    fi
done
[ -n "$python" ] || fail "synthmon needs Python 3.11 or newer. Install it, or name it: make PYTHON=/path/to/python"

# Debian and Ubuntu ship ensurepip in a package of its own.
if ! "$python" -c 'import ensurepip' 2>/dev/null; then
    command -v apt-get >/dev/null || fail "$python has no ensurepip. Install its venv package, then try again."
    apt_update
    apt_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
fi
"$python" -m venv .venv
