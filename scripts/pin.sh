#!/bin/sh
# Write constraints.txt from what .venv holds: names and versions only.
set -eu

pins=$(.venv/bin/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools --exclude synthmon)
printf '%s\n' "# The versions that synthmon is tested with. Written by \`make constraints\`." "$pins" >constraints.txt
