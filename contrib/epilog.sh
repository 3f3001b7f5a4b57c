#!/bin/sh
# Slurm's Epilog. Slurm gives it no PATH, and drains the node if it fails.
/usr/local/bin/jobcrash epilog --config /etc/jobcrash/jobcrash.toml
exit 0
