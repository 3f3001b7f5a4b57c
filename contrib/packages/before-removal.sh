#!/bin/sh
# An upgrade runs this too. Of a removal, dpkg says "remove" and rpm "0".
[ "$1" = remove ] || [ "$1" = 0 ] || exit 0
if [ -d /run/systemd/system ]; then
	systemctl disable --now jobcrash-upload.timer jobcrash-prune.timer jobcrash-serve.service
fi
if grep -qs '/usr/bin/jobcrash ' /proc/sys/kernel/core_pattern; then
	echo "jobcrash: kernel.core_pattern still names jobcrash; until it is changed, every core is lost" >&2
fi
exit 0
