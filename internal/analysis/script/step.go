package script

import (
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// FindStep is Find for a step of which only the tasks' arguments are known, and not srun's own.
func (s *Script) FindStep(args []string) Call {
	if s == nil || len(args) == 0 {
		return Call{}
	}
	found := lists.Where(s.calls, func(c call) bool { return c.started(args, true) })
	if found == nil {
		found = lists.Where(s.calls, func(c call) bool { return c.started(args, false) })
	}
	return merge(found)
}

// started reports whether the call can have been an srun whose tasks had these arguments. With
// named, the call must spell out their program. Without it, the call must spell out srun.
func (c call) started(args []string, named bool) bool {
	srun := slices.IndexFunc(c.words, func(word string) bool { return path.Base(word) == "srun" })
	if srun < 0 && (!named || c.words[0] != wildcard) {
		return false
	}
	words := c.words[max(srun, 0):]
	for i := 1; i < min(len(words), maxPrefix); i++ {
		if strings.HasPrefix(words[i], "-") {
			continue
		}
		expands := strings.Contains(path.Base(words[i]), wildcard)
		if expands != named && matches(words[i:], args) {
			return true
		} else if !expands && !mayTakeValue(words[i-1]) {
			return false // this is the program, and the rest are its arguments
		}
	}
	return false
}

// mayTakeValue reports whether a word is an option that the next word may belong to, as in -n 4.
func mayTakeValue(word string) bool {
	return len(word) == 2 && word[0] == '-' || strings.HasPrefix(word, "--") && !strings.Contains(word, "=")
}
