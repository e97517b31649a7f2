#!/bin/sh
# Lint the JavaScript that synthmon ships. With --required, fail if Biome cannot be installed.
set -eu
. scripts/common.sh

if ! command -v biome >/dev/null && ! conda_install biome 'biome=2.4'; then
    echo "Biome is not installed, so the page scripts were not linted. Install micromamba, or Biome itself." >&2
    [ "${1:-}" != --required ]
    exit
fi

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp scripts/biome.json monitor/browser/js/*.js monitor/web/*/*.js "$folder"
# Most page scripts share one scope. They are linted as the browser gets them, so that an unknown or unused name shows.
.venv/bin/python - "$folder" <<'PYTHON'
import sys
from pathlib import Path

from monitor.browser.frames import SANDBOX_PARTS, SANDBOX_SCRIPT

folder = Path(sys.argv[1])
(folder / "sandbox.js").write_text(SANDBOX_SCRIPT)
for part in SANDBOX_PARTS:
    (folder / f"{part}.js").unlink()
PYTHON
cd "$folder"
biome lint --error-on-warnings --diagnostic-level=warn .
