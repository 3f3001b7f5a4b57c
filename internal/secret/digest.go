package secret

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// A Digest stands for the processes and tasks of a packed part. It has their texts, but for
// most repeats. A nil Digest has none.
type Digest struct {
	lines, variables []string
	commands         [][]string
}

// NewDigest reads a part that has its processes and tasks.
func NewDigest(p *archive.Part) *Digest {
	const recent = 8
	d := new(Digest)
	var before []string
	visitor{
		line: func(line *string) {
			if !slices.Contains(d.lines[max(0, len(d.lines)-recent):], *line) {
				d.lines = append(d.lines, *line)
			}
		},
		args: func(args *[]string) {
			if !slices.ContainsFunc(d.commands[max(0, len(d.commands)-recent):], func(c []string) bool { return slices.Equal(c, *args) }) {
				d.commands = append(d.commands, slices.Clone(*args))
			}
		},
		environ: func(environ []string) {
			for i, v := range environ {
				if i >= len(before) || !treatedAlike(v, before[i]) {
					d.variables = append(d.variables, strings.Clone(v))
				}
			}
			before = environ
		},
	}.visitProcesses(p)
	return d
}

// treatedAlike reports whether two variables are equal, or differ only in a number that is too short to be
// learned or recognized. Its name and its length alone say whether such a number is hidden.
func treatedAlike(a, b string) bool {
	name, value, _ := strings.Cut(a, "=")
	return a == b || len(a) == len(b) && value != "" && len(value) < shortestPlain && a[:len(name)+1] == b[:len(name)+1] &&
		all(value, isDigit) && all(b[len(name)+1:], isDigit)
}

func (v visitor) visitDigest(d *Digest) {
	if d == nil {
		return
	}
	v.environ(d.variables)
	for i := range d.commands {
		v.args(&d.commands[i])
	}
	for i := range d.lines {
		v.line(&d.lines[i])
	}
}

// LearnDigest adds the secrets that a part's processes and tasks give away.
func (s *Set) LearnDigest(d *Digest) { s.learner().visitDigest(d) }

// Changes reports whether ScrubPart would hide something in a part's processes or tasks.
func (s *Set) Changes(d *Digest) (changes bool) {
	visitor{
		line: func(line *string) { changes = changes || s.ScrubString(*line, Cut{}) != *line },
		args: func(args *[]string) { changes = changes || !slices.Equal(s.scrubArguments(*args), *args) },
		environ: func(environ []string) {
			changes = changes || slices.ContainsFunc(environ, func(v string) bool { return s.scrubVariable(v) != v })
		},
	}.visitDigest(d)
	return changes
}
