// Package shell is what jobcrash knows of shells and of the commands that scripts run,
// kept as tables.
package shell

import (
	"path"
	"slices"
	"strings"
)

var (
	bourneShells = []string{"sh", "bash", "dash", "zsh", "ksh", "mksh", "ash"}
	otherShells  = []string{"csh", "tcsh", "bsd-csh", "fish"}

	// relays run another program and end with its status, as mpi.IsWrapper's do.
	relays = []string{"env", "nohup", "flock", "setsid", "unshare", "script", "micromamba", "pixi", "uv"}

	utilities = strings.Fields(`awk gawk mawk basename cat chmod chown cp cut date dd df dirname du false find gzip head hostname kill ln ls mkdir
		mktemp mv readlink realpath rm rmdir rsync scp sed seq sleep sort ssh stat tail tar tee touch tr uniq unzip wc xargs`)

	// answers are the statuses with which a program says no, and has not failed.
	answers = map[string]answer{
		"grep": noMatch, "egrep": noMatch, "fgrep": noMatch, "zgrep": noMatch, "rg": noMatch, "pgrep": noMatch, "pidof": noMatch, "pkill": noMatch,
		"cmp": {1, "the files differ"}, "diff": {1, "the files differ"}, "timeout": {124, "the time ran out"}, "which": {1, "not found"},
		"expr": {1, "the result was 0"}, "test": {1, ""}, "[": {1, ""}, "printenv": {1, ""}, "tty": {1, ""}, "getent": {2, ""}, "mountpoint": {32, ""},
	}
)

type answer struct {
	status  int
	meaning string
}

var noMatch = answer{1, "nothing matched"}

// Is reports whether an executable is a shell.
func Is(executable string) bool {
	return IsBourne(executable) || slices.Contains(otherShells, path.Base(executable))
}

// IsBourne reports whether an executable is a shell of the family of sh and bash.
func IsBourne(executable string) bool { return slices.Contains(bourneShells, path.Base(executable)) }

// IsAnswer reports whether a program's exit status is the answer to a question, as grep's 1 is.
func IsAnswer(executable string, status int) bool {
	return status != 0 && answers[path.Base(executable)].status == status
}

// Meaning puts a program's answer into words, or returns "".
func Meaning(executable string, status int) string {
	if !IsAnswer(executable, status) {
		return ""
	}
	return answers[path.Base(executable)].meaning
}

// PassesStatus reports whether a program runs another, and ends with that one's status.
func PassesStatus(executable string) bool { return slices.Contains(relays, path.Base(executable)) }

// IsUtility reports whether a program is a shell, or one of the small commands that scripts are made of.
func IsUtility(executable string) bool {
	name := path.Base(executable)
	return Is(name) || answers[name].status != 0 || slices.Contains(utilities, name)
}
