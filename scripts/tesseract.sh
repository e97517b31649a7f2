#!/bin/sh
# Make sure that there is a Tesseract, with which the tests try to read secrets in screenshots.
set -eu
. scripts/common.sh

command -v tesseract >/dev/null && exit
if command -v apt-get >/dev/null; then
    apt_update
    apt_install tesseract-ocr tesseract-ocr-eng
else
    echo "Tesseract is not installed, so the tests that read screenshots will be skipped." >&2
fi
