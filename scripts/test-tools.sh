#!/bin/sh
# Make sure that the named programs are there. The tests and benchmarks use them, and synthmon does not.
set -eu
. scripts/common.sh

packages=""
for program in "$@"; do
    PATH="$PATH:/usr/sbin" command -v "$program" >/dev/null && continue
    case $program in
    tesseract) packages="$packages tesseract-ocr tesseract-ocr-eng" ;;
    dovecot) packages="$packages dovecot-imapd" ;;
    dnsmasq) packages="$packages dnsmasq-base" ;; # which starts no server
    Xvfb) packages="$packages xvfb" ;;
    *) packages="$packages $program" ;;
    esac
done
[ -n "$packages" ] || exit 0
if command -v apt-get >/dev/null; then
    apt_update
    # shellcheck disable=SC2086
    apt_install $packages
    # Debian starts a server as it installs it. The tests start their own, on loopback.
    for service in dovecot prometheus-blackbox-exporter; do
        case $packages in *"$service"*) as_root systemctl disable --now "$service" >/dev/null 2>&1 || true ;; esac
    done
else
    echo "Not installed, so what needs them will be skipped:$packages" >&2
fi
