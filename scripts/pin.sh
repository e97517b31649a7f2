#!/bin/sh
# Write constraints.txt from what .venv holds: names and versions only.
# Then try `make install PYTHON=/usr/bin/python3` in a fresh clone on Debian 12: its Python is 3.11.2, and
# some releases need a later 3.11 (soupsieve from 3.0 on).
set -eu

pins=$(.venv/bin/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools --exclude synthmon)
printf '%s\n' "# The versions that synthmon is tested with. Written by \`make constraints\`." "$pins" >constraints.txt
