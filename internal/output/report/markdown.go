package report

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// outline is a section's title, its room in bytes and what fills it.
type outline struct {
	title string
	room  int
	write func(*section, *analysis.Report)
	rest  string // the verb that shows what was cut
}

// argumentBytes is the room that the arguments take from the stacks of the other ranks.
const argumentBytes = 4000

// waitsBytes is the room that the wait graph takes from the stacks of the ranks that the verdict names.
const waitsBytes = 3000

// sections come to less than 60,000 bytes with their titles and notes of what was cut,
// which every tracker takes as one comment.
func sections(r *analysis.Report, arguments bool) []outline {
	others, launchers, variables := "Stacks of the other ", "Launcher", "Slurm and runtime variables"
	if len(r.Verdict.Origins) == 0 {
		others = "Stacks of the "
	}
	if usesMPI(r) {
		launchers, variables = "Launcher and proxies", "MPI, fabric and Slurm variables"
	}
	asked := outline{write: func(*section, *analysis.Report) {}}
	if arguments {
		asked = outline{"Arguments", argumentBytes, writeArguments, "extract JOB DIR"}
	}
	waitsRoom := 0
	if r.Verdict.Waits != nil {
		waitsRoom = waitsBytes
	}
	return []outline{
		{"Verdict", 2500, writeVerdict, "show JOB"},
		{"Who waits for whom", waitsRoom, writeWaits, "show JOB"},
		{"Findings", 4500, writeFindings, "show JOB --full"},
		asked,
		{"MPI library", 5000, writeMPI, "show JOB --json"},
		{"Stacks of the " + plural(r.Noun()) + " that the verdict names", 10000 - waitsRoom, writeOrigins, "stacks JOB"},
		{others + plural(r.Noun()), 9000 - asked.room, writeOthers, "stacks JOB"},
		{launchers, 5500, writeLaunchers, "show JOB --json"},
		{"Loaded modules and their build ids", 4500, writeModules, "extract JOB DIR"},
		{variables, 6000, writeVariables, "env JOB"},
		{"Nodes", 2000, writeNodes, "extract JOB DIR"},
		{"End of the output", share.EndBytes + 1000, writeOutput, "extract JOB DIR"},
		{"Gaps", 1800, writeGaps, "show JOB --full"},
	}
}

// usesMPI reports whether the job loaded an MPI library or started an mpiexec. The workers of
// other launchers are ranks too.
func usesMPI(r *analysis.Report) bool {
	return len(r.MPI) > 0 || r.Noun() == launch.NounRank && r.SlurmMPIType != "" && r.SlurmMPIType != "none" ||
		slices.ContainsFunc(r.Launchers, func(l *launch.Launcher) bool { return strings.HasPrefix(path.Base(l.Path), "mpi") })
}

func plural(noun string) string {
	if noun == launch.NounProcess {
		return "processes"
	}
	return noun + "s"
}

// Markdown writes a bug report for the tracker of a program or a library.
func Markdown(w io.Writer, r *analysis.Report) error { return markdown(w, r, false) }

// MarkdownWithArguments adds the program's arguments, which may be private though they hold no known secret.
func MarkdownWithArguments(w io.Writer, r *analysis.Report) error { return markdown(w, r, true) }

func markdown(w io.Writer, r *analysis.Report, arguments bool) error {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s %s", render.Title(analysis.Job{ID: r.Job.ID}), r.Verdict.Outcome())
	if r.Verdict.Kind != kinds.None {
		out.WriteString(": " + r.Verdict.Kind)
	}
	if r.Verdict.Provisional {
		out.WriteString(" (provisional)")
	}
	out.WriteString("\n")
	for _, kind := range sections(r, arguments) {
		s := section{room: kind.room}
		if kind.write(&s, r); s.text.Len()+s.cut == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n## %s\n\n%s", kind.title, strings.TrimPrefix(s.text.String(), "\n"))
		if s.cut > 0 {
			fmt.Fprintf(&out, "\n*Cut to fit: %d more lines. See `jobcrash %s`.*\n", s.cut, kind.rest)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func writeVerdict(s *section, r *analysis.Report) {
	v, j := r.Verdict, r.Job
	s.add("**%s**\n", code(v.WithoutArguments()))
	if v.Provisional {
		s.add("%s\n", code(render.Caveat(r)))
	}
	s.fact("Message", v.Message)
	s.fact("Phase", v.Phase)
	s.fact("Signature", v.Signature)
	if j.ID != 0 {
		s.fact("Job", strings.TrimSuffix(render.JobID(j)+" ("+j.Name+")", " ()"))
	}
	if ranks := subject(r); len(ranks) > 0 && r.Noun() != launch.NounProcess {
		s.add("- Program: %s; %s: %d; nodes: %d", code(path.Base(ranks[0].Program)), plural(r.Noun()), len(ranks), len(launch.Hosts(ranks)))
	} else if v.Launch != nil {
		s.fact("Program", path.Base(ranks[0].Program))
	}
	s.add("- Ran from %s for %s", j.Start.UTC().Format(time.RFC3339), j.End.Sub(j.Start).Round(time.Second))
	s.fact("Written by", "jobcrash "+version.Version)
}

func writeWaits(s *section, r *analysis.Report) {
	var text strings.Builder
	if render.Waits(&text, r.Verdict); text.Len() > 0 {
		s.block(strings.Split(strings.TrimRight(text.String(), "\n"), "\n"))
	}
}

func writeFindings(s *section, r *analysis.Report) {
	const evidence = 4
	for _, f := range publicFindings(r.Findings) {
		s.add("- **%s**: %s", f.ID, code(f.Message))
		lines, more := first(f.Evidence, evidence)
		for _, line := range lines {
			s.add("  - %s", code(line))
		}
		if more > 0 {
			s.add("  - and %d more", more)
		}
		s.add("  - To try: %s", code(f.Advice))
	}
}

func writeOutput(s *section, r *analysis.Report) {
	for _, end := range share.Ends(r) {
		s.add("\n%s, the last %d of %d bytes:", code(path.Base(end.Text.Path)), len(end.Bytes), end.Text.Size)
		s.block(strings.Split(share.Printable(end.Bytes), "\n"))
	}
}

func writeGaps(s *section, r *analysis.Report) {
	for _, line := range render.GapLines(r.Gaps) {
		s.add("- %s", code(line))
	}
}
