// Package version names this build. Parts carry it, so that a reader knows
// what wrote them.
package version

import "runtime/debug"

const unset = "devel"

// Version is set by the linker, or else by Resolve.
var Version = unset

// Resolve names a build that the Makefile did not make, such as go install's.
func Resolve() {
	if Version != unset {
		return
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Version = info.Main.Version
	}
}
