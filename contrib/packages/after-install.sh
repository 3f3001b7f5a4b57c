#!/bin/sh
# Enables nothing, and leaves Slurm and the kernel alone: "jobcrash setup" does that,
# once there is a configuration.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart jobcrash-serve.service
fi
exit 0
