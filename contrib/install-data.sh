#!/bin/sh
# The part of "make install" that no job has open: man pages, completions, units
# and examples. Usage: contrib/install-data.sh BUILD DESTDIR PREFIX
set -eu
umask 022
build=$1 to=$2$3 contrib=$(dirname "$0")
prefix=$(printf '%s\n' "$3" | sed 's/[\\&|]/\\&/g')

# The files in contrib are written for the default prefix.
place() {
	mode=$1 folder=$to/$2
	shift 2
	mkdir -p "$folder"
	for file; do
		sed "s|/usr/local|$prefix|g" "$file" >"$folder/${file##*/}"
		chmod "$mode" "$folder/${file##*/}"
	done
}

place 644 share/jobcrash "$contrib"/*.conf "$contrib"/jobcrash.toml
place 755 share/jobcrash "$contrib"/epilog.sh "$contrib"/notify-*
place 644 lib/systemd/system "$contrib"/systemd/*
if [ -d "$contrib"/policies ]; then place 644 share/jobcrash/policies "$contrib"/policies/*; fi
for kind in man/man1 bash-completion/completions zsh/site-functions fish/vendor_completions.d; do
	place 644 "share/$kind" "$build/share/$kind"/*
done
