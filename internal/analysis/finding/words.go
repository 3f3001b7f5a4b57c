package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

func holds(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}

// sentence formats a message. It leaves a first word that is a host or a path as it is.
func sentence(format string, args ...any) string {
	text := strings.TrimRight(fmt.Sprintf(format, args...), ". \n") + "."
	if hasPrefix(text, "rank ", "ranks ", "all ", "a ") {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func quote(e *joblog.Event) string { return fmt.Sprintf("the job printed: %.300s", e.Text) }

func hosts(ranks []*launch.Rank) string { return phrase.FewOf(launch.Hosts(ranks)) }

// verb agrees with a count.
func verb(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}

// place is where a rank was in the application's code.
func place(r *launch.Rank) string {
	if i := r.Stack.Culprit(); i >= 0 {
		return r.Frames[i].String()
	}
	return "an unknown place"
}
