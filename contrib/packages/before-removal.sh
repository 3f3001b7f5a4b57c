#!/bin/sh
# An upgrade runs this too. Of a removal, dpkg says "remove" and rpm "0".
[ "$1" = remove ] || [ "$1" = 0 ] || exit 0
if [ -d /run/systemd/system ]; then
	systemctl disable --now jobcrash-upload.timer jobcrash-prune.timer jobcrash-serve.service
fi
# The kernel would otherwise pipe every core to a program that is gone.
if grep -qs '/usr/bin/jobcrash ' /proc/sys/kernel/core_pattern /etc/sysctl.d/60-jobcrash.conf; then
	/usr/bin/jobcrash setup remove
fi
exit 0
