package secret

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// visitor takes each field of a part that can hold what the job's user wrote.
type visitor struct {
	line    func(*string)
	args    func(*[]string)
	environ func([]string)
	text    func(*archive.Text)
}

func (v visitor) lines(fields ...*string) {
	for _, field := range fields {
		if *field != "" {
			v.line(field)
		}
	}
}

func (v visitor) command(args *[]string, env *archive.Env) {
	if v.args(args); env != nil {
		v.environ(env.Set)
	}
}

func (v visitor) visit(p *archive.Part) {
	lines := v.lines
	for _, environ := range p.Environments {
		v.environ(environ)
	}
	lines(&p.Job.Name, &p.Job.Dir, &p.Job.Account)
	for i := range p.Node.Disks {
		lines(&p.Node.Disks[i].Dir)
	}
	for i := range p.Steps {
		v.command(&p.Steps[i].Args, p.Steps[i].Env)
	}
	v.visitProcesses(p)
	// Python's names are read from the process's memory, so they can be any text.
	for _, stack := range p.Stacks {
		for i := range stack.Frames {
			if f := &stack.Frames[i]; f.Python {
				lines(&f.Function, &f.File)
			}
		}
	}
	for _, m := range p.Modules {
		if m.MPI != nil {
			lines(&m.MPI.Configure, &m.MPI.Compilers)
		}
	}
	for i := range p.Texts {
		lines(&p.Texts[i].Path)
		v.text(&p.Texts[i])
	}
	for i := range p.FlightDumps {
		lines(DumpTexts(&p.FlightDumps[i])...)
	}
	for i := range p.Gaps {
		lines(&p.Gaps[i].Message)
	}
}

// visitProcesses takes the fields that a packed part lacks.
func (v visitor) visitProcesses(p *archive.Part) {
	for i := range p.Steps {
		step := &p.Steps[i]
		for j := range step.Tasks {
			v.lines(&step.Tasks[j].Dir, &step.Tasks[j].Stdout, &step.Tasks[j].Stderr)
		}
	}
	for i := range p.Processes {
		process := &p.Processes[i]
		v.command(&process.Args, process.Env)
		v.lines(&process.Dir, &process.Message, &process.Errors)
		for j := range process.Snapshots {
			snapshot := &process.Snapshots[j]
			for _, signal := range [...]*archive.Signal{snapshot.Signal, snapshot.Fault} {
				if signal != nil {
					v.lines(&signal.File)
				}
			}
		}
	}
}

// DumpTexts returns the fields of a dump's summary that can hold what the job's user wrote.
func DumpTexts(d *archive.FlightDump) []*string {
	texts := []*string{&d.Path}
	for i := range d.Groups {
		g := &d.Groups[i]
		if texts = append(texts, &g.Name, &g.Description, &g.Backend); g.Collective != nil {
			texts = append(texts, &g.Collective.Name, &g.Collective.Input)
			for j := range g.Collective.Frames {
				texts = append(texts, &g.Collective.Frames[j].Function, &g.Collective.Frames[j].File)
			}
		}
	}
	return texts
}

// SiteNames returns, as patterns for NewSet, the variables that only a site's
// configuration can have made secret. A reader may not have that configuration.
func SiteNames(parts []*archive.Part, digests map[*archive.Part]*Digest) (names []string) {
	const most = 16
	environ := func(variables []string) {
		for _, v := range variables {
			name, hidden := strings.CutSuffix(v, "="+archive.Redacted)
			if hidden && len(names) < most && all(name, isNameByte) && allHints().index([]byte(name)) < 0 && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, p := range parts {
		// A writer that scrubs has applied the configuration to its texts itself.
		if p.Secrets == nil {
			v := visitor{line: func(*string) {}, args: func(*[]string) {}, environ: environ, text: func(*archive.Text) {}}
			v.visit(p)
			v.visitDigest(digests[p])
		}
	}
	return names
}

// LearnPart adds the secrets that a part gives away.
func (s *Set) LearnPart(p *archive.Part) {
	for _, name := range []string{p.Job.User, p.Job.Cluster, p.Node.Name, p.Node.Hostname} {
		s.markPublic(name)
	}
	for _, m := range p.Modules {
		s.markPublic(m.Path)
	}
	s.learner().visit(p)
}

func (s *Set) learner() visitor {
	return visitor{
		line: func(line *string) {
			if s.isNew("\n" + *line) {
				s.Learn([]byte(*line))
			}
		},
		args:    func(args *[]string) { s.LearnArguments(*args) },
		environ: s.LearnEnvironment,
		text: func(t *archive.Text) {
			s.Learn(t.Head)
			s.Learn(t.Tail)
		},
	}
}

// ScrubPart hides the secrets in a part, but not in what is packed: see Changes.
func (s *Set) ScrubPart(p *archive.Part) {
	visitor{
		line: func(line *string) { *line = s.ScrubString(*line, Cut{}) },
		args: func(args *[]string) { *args = s.scrubArguments(*args) },
		environ: func(environ []string) {
			for i, v := range environ {
				environ[i] = s.scrubVariable(v)
			}
		},
		text: func(t *archive.Text) {
			// Size less what is kept stays the number of bytes that were left out.
			left := t.Size - int64(len(t.Head)+len(t.Tail))
			t.Head, t.Tail = s.Scrub(t.Head, Cut{End: left > 0}), s.Scrub(t.Tail, Cut{Start: left > 0})
			t.Size = left + int64(len(t.Head)+len(t.Tail))
		},
	}.visit(p)
}
