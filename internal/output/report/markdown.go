package report

import (
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// sections have room in bytes. With their titles and notes of what was cut they
// come to less than 60,000, which every tracker takes as one comment.
var sections = []struct {
	title string
	room  int
	write func(*section, *analysis.Report)
	rest  string // the verb that shows what was cut
}{
	{"Verdict", 2500, writeVerdict, "show JOB"},
	{"Findings", 4500, writeFindings, "show JOB --full"},
	{"MPI library", 5000, writeMPI, "show JOB --json"},
	{"Stacks of the ranks that the verdict names", 10000, writeOrigins, "stacks JOB"},
	{"Stacks of the other ranks", 9000, writeOthers, "stacks JOB"},
	{"Launcher and proxies", 5500, writeLaunchers, "show JOB --json"},
	{"Loaded modules and their build ids", 4500, writeModules, "extract JOB DIR"},
	{"MPI, fabric and Slurm variables", 6000, writeVariables, "env JOB"},
	{"Nodes", 2000, writeNodes, "extract JOB DIR"},
	{"End of the output", share.EndBytes + 1000, writeOutput, "extract JOB DIR"},
	{"Gaps", 1800, writeGaps, "show JOB --full"},
}

// Markdown writes a bug report for an MPI library's tracker.
func Markdown(w io.Writer, r *analysis.Report) error {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s %s", render.Title(analysis.Job{ID: r.Job.ID}), render.Outcome(r.Verdict))
	if r.Verdict.Kind != kinds.None {
		out.WriteString(": " + r.Verdict.Kind)
	}
	if r.Verdict.Provisional {
		out.WriteString(" (provisional)")
	}
	out.WriteString("\n")
	for _, kind := range sections {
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
	s.add("**%s**\n", code(v.Summary))
	if v.Provisional {
		s.add("%s\n", code(render.Caveat(r)))
	}
	s.fact("Message", v.Message)
	s.fact("Phase", v.Phase)
	s.fact("Signature", v.Signature)
	if j.ID != 0 {
		s.fact("Job", render.JobID(j)+" ("+j.Name+")")
	}
	ranks := subject(r)
	if len(ranks) > 0 {
		s.add("- Program: %s; ranks: %d; nodes: %d", code(path.Base(ranks[0].Program)), len(ranks), len(launch.Hosts(ranks)))
	}
	s.add("- Ran from %s for %s", j.Start.UTC().Format(time.RFC3339), j.End.Sub(j.Start).Round(time.Second))
	s.fact("Written by", "jobcrash "+version.Version)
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
