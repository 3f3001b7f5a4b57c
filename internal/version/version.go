// Package version names this build. Parts carry it, so that a reader knows
// what wrote them.
package version

// Version is set by the linker.
var Version = "devel"
