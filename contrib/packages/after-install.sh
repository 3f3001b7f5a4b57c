#!/bin/sh
# Enables nothing, and leaves Slurm and the kernel alone.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart jobcrash-serve.service
fi
exit 0
