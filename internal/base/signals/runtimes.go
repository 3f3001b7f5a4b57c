package signals

import (
	"path"
	"slices"
	"strings"
)

// routine are the runtimes that take faults as a matter of course, for null checks and to stop their threads.
var routine = []string{"libjvm.so", "libj9vm", "libjulia", "libcoreclr.so", "libmono"}

// FaultsRoutinely reports whether a library is such a runtime. A fault that it handled says nothing of how its process ended.
func FaultsRoutinely(library string) bool {
	name := path.Base(library)
	return slices.ContainsFunc(routine, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
