#!/bin/sh
# Lint the GitHub Actions examples in the manual. With --required, fail if actionlint cannot be installed.
set -eu
. scripts/common.sh

if ! command -v actionlint >/dev/null && ! conda_install actionlint actionlint; then
    echo "actionlint is not installed, so the manual's workflows were not linted. Install micromamba, or actionlint." >&2
    [ "${1:-}" != --required ]
    exit
fi

pages=$(grep -l '^# .github/workflows/' docs/*.md)
for page in $pages; do
    sed -n '/^# .github\/workflows\//,/^```/p' "$page" | sed '$d' | actionlint -stdin-filename "$page" -
done
