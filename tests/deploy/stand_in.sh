#!/bin/bash
# Stands in for each of the instance's programs, by the name that it is called with. $SYNTHMON_ROOT is the machine.
cd "$SYNTHMON_ROOT" || exit
call="${0##*/} $*"
echo "$call" >>calls
[[ -n ${FAILING:-} && $call =~ $FAILING ]] && echo "stand-in: refused" >&2 && exit 1

current=opt/synthmon/current
case $call in
"aws s3 cp "*" -") cat "bucket/${*: -2:1}" ;;
"aws s3 cp "*) cp opt/synthmon/boot.log bucket/ ;;
"aws ssm "*) cat parameters.json ;;
"aws configure "*) echo '{"Version": 1, "AccessKeyId": "role", "SecretAccessKey": "key", "SessionToken": "token"}' ;;
"seq "*) echo 1 2 ;; # so that every wait gives up after two looks
"cloud-init "*) echo i-123 ;;
"mountpoint "*) test -e mounted ;;
"mount "*) touch mounted ;;
"mkfs.xfs "*) echo 1234-abcd >dev/sdf ;;
"blkid "*) grep . dev/sdf || exit 2 ;;
ip*tables*--check*) grep -q -- "^${0##*/} .*--insert" calls ;;
"systemctl enable --now synthmon.service"*)
    "$current/host.sh" run
    if [ -e "$current/project/flows/broken.yaml" ]; then
        echo upgraded >var/lib/synthmon/data/history.db
    else
        touch --date '1 minute' var/lib/synthmon/data/{daemon,watcher}.pulse
        rm -f unhealthy
    fi
    ;;
"systemctl stop "*) touch unhealthy ;;
"docker inspect "*) [ -e unhealthy ] || echo healthy ;;
esac
