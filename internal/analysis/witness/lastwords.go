package witness

import (
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
)

// addWords gives a fact that has no message the program's own line, or else the output's last words.
func (c *commands) addWords(f *Fact, program string) {
	if f.Said.Message == "" && program != "" {
		if e := c.output.SaidBy(path.Base(program)); e != nil {
			f.Said, f.Evidence = joblog.Event{Message: e.Text, Input: e.Input, Line: e.Line}, append(f.Evidence, *e)
		}
	}
	if f.Command != nil && (f.Bystander || !f.EndedScript && !f.FailedStep && f.Command.Use == script.Ignored) {
		c.harmless = append(c.harmless, f)
	} else if f.Said.Message == "" {
		c.unquoted = append(c.unquoted, f)
	}
}

// said reports whether the process of a fact wrote a line.
func said(f *Fact, e joblog.Event) bool {
	return f.Said.Message != "" && f.Said.Input == e.Input && f.Said.Line == e.Line || strings.Contains(f.Command.Process.Errors, e.Text+"\n")
}

// quoteLastWords completes the facts that have no message. What a bystander said explains none of them.
func (c *commands) quoteLastWords() {
	if c.unquoted == nil {
		return
	}
	isHarmless := func(e joblog.Event) bool {
		return slices.ContainsFunc(c.harmless, func(f *Fact) bool { return said(f, e) })
	}
	words := c.output.LastWords()
	if words != nil && isHarmless(words[0]) {
		words = slices.DeleteFunc(c.output.LastLine(), isHarmless)
	}
	for i := range words {
		words[i].LastWords = true
	}
	for _, f := range c.unquoted {
		// The last lines are those of the script's later commands, unless they tell of an error.
		if len(words) > 0 && words[0].LooksLikeError() || f.EndedScript && !gaveReason(f) {
			f.Evidence = append(f.Evidence, words...)
		} else {
			f.Said.Message = joblog.LastSaid(f.Command.Process.Errors)
		}
	}
}

// gaveReason reports whether a Python program may have ended by sys.exit with a text. That is the
// last thing on its standard error, but what standard output had in its buffer comes later.
func gaveReason(f *Fact) bool {
	if len(f.Origins) == 0 || !f.Origins[0].Quit || f.Status != 1 {
		return false
	}
	own := f.Command.Process.Errors
	last := joblog.LastSaid(own)
	return last != "" && !strings.Contains(strings.ToLower(last), "warn") && strings.HasSuffix("\n"+own, "\n"+last+"\n")
}
