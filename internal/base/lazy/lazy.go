// Package lazy puts off compiling a pattern until it is used. The one binary is
// also the recorder and the epilog, whose start every job waits for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a constant pattern once.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
