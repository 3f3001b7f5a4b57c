// Package lazy puts off compiling a pattern until it is used. The jobcrash binary is also the
// recorder and the epilog, so every job waits for its start-up.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a constant pattern once.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
