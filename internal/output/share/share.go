// Package share decides what of a job may leave its site, for bug reports and
// archives alike. It works from allow-lists: what is not named here stays.
package share

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// MaxSize is what mail servers and issue trackers take.
const MaxSize = 25_000_000

const (
	reason = "left out by --share"
	// overhead is more than an item's headers and its line in the manifest.
	overhead = 1 << 10
)

//go:embed README.txt
var readme []byte

// withheld is a job's source as the recipient has it.
type withheld struct {
	jobdata.Source
	kept map[archive.Item]bool
}

func (w withheld) Size(item archive.Item) (int64, bool) {
	if !w.kept[item] {
		return 0, false
	}
	return w.Source.Size(item)
}

func (w withheld) Absence(archive.Item) string { return reason }

// Write writes an archive of the job that may be sent outside, and says what it holds.
// Its only source files are those given.
func Write(out io.Writer, job *jobdata.Job, sources ...archive.SourceFile) (*Kept, error) {
	if len(job.Unreadable) > 0 {
		return nil, job.Unreadable[0]
	}
	source := withheld{job.Source, map[archive.Item]bool{}}
	shared, kept := &jobdata.Job{Source: source, Name: job.Name}, &Kept{variables: Variables{}, sources: len(sources), hadSources: job.Has(archive.SourcesItem)}
	shared.Parts = lists.Map(job.Parts, func(p *archive.Part) *archive.Part { return copyPart(p, kept.variables.Public) })
	whole := analysis.Analyze(job)
	for i, n := range whole.Nodes {
		for j := range n.Processes() {
			shared.Parts[i].Processes[j].FromScripts = n.ScriptFacts(&n.Processes()[j])
		}
	}
	ends := Ends(whole)
	addTexts(shared, job, ends, nil)
	addErrors(shared, job, whole)
	if kept.report = analysis.Analyze(shared); !sameVerdict(whole, kept.report) || len(lostFindings(whole, kept.report)) > 0 {
		addTexts(shared, job, ends, new(messageFilter))
		addErrors(shared, job, whole)
		kept.report = analysis.Analyze(shared)
	}
	kept.original = whole

	// The evidence is written once to learn how much room it leaves.
	var file bytes.Buffer
	if err := pack(&file, shared, sources); err != nil {
		return nil, err
	}
	room := int64(MaxSize - file.Len())
	if room <= 0 && len(sources) > 0 {
		return nil, fmt.Errorf("the stacks and their sources take %s, too much to share; try without --sources", config.Size(file.Len()))
	} else if room <= 0 {
		return nil, fmt.Errorf("the stacks alone take %s, too much to share; send the output of 'jobcrash report'", config.Size(file.Len()))
	}
	for _, l := range libraries(job) {
		size, err := packedSize(job, l.item)
		if err != nil {
			return nil, err
		}
		if size+overhead < room {
			source.kept[l.item], room = true, room-size-overhead
			kept.libraries = append(kept.libraries, l.name)
		} else {
			kept.tooLarge = append(kept.tooLarge, l.name)
		}
	}
	if len(kept.libraries) > 0 {
		file.Reset()
		if err := pack(&file, shared, sources); err != nil {
			return nil, err
		}
	}
	kept.size = file.Len()
	_, err := file.WriteTo(out)
	return kept, err
}

// packedSize returns what an item will take in the archive. That is not its size in
// the source, which may be unpacked or compressed in another way.
func packedSize(job *jobdata.Job, item archive.Item) (int64, error) {
	var size byteCount
	from, err := job.Find(item)
	if err != nil {
		return 0, err
	}
	w := archive.NewWriter(&size)
	if err := w.Copy(from, item); err != nil {
		return 0, err
	}
	err = w.Close()
	return int64(size), err
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

// addTexts gives the shared parts the ends of the output and, with a filter, the
// failure messages before them.
func addTexts(shared, job *jobdata.Job, ends []End, s *messageFilter) {
	for n, p := range job.Parts {
		var texts []archive.Text
		for i := range p.Texts {
			t := &p.Texts[i]
			c := archive.Text{Kind: t.Kind, Path: path.Base(t.Path), Size: t.Size}
			if e := slices.IndexFunc(ends, func(e End) bool { return e.Text == t }); e >= 0 {
				c.Tail = ends[e].Bytes
			}
			switch {
			case s == nil || t.Kind == archive.TextScript:
			case len(t.Tail) == 0:
				c.Tail = s.messages(t.Head, len(c.Tail))
			default:
				c.Head, c.Tail = s.messages(t.Head, 0), s.messages(t.Tail, len(c.Tail))
			}
			if size := int64(len(c.Head) + len(c.Tail)); size > 0 {
				c.Size = max(c.Size, size) // a placeholder may be longer than its line
				texts = append(texts, c)
			}
		}
		shared.Parts[n].Texts = texts
	}
}

// addErrors tells who wrote a line, but only of the lines that the shared output or the verdict has.
func addErrors(shared, job *jobdata.Job, whole *analysis.Report) {
	shown, summary := map[string]bool{}, whole.Verdict.WithoutArguments()
	for _, p := range shared.Parts {
		for _, t := range p.Texts {
			for line := range bytes.Lines(slices.Concat(t.Head, t.Tail)) {
				shown[string(line)] = true
			}
		}
	}
	shownOf := func(line string) string {
		if shown[line] {
			return line
		} else if said := joblog.LastSaid(line); said != "" && strings.Contains(summary, said) {
			return said + "\n"
		}
		return ""
	}
	for n, p := range job.Parts {
		for i := range p.Processes {
			lines := lists.Map(slices.Collect(strings.Lines(p.Processes[i].Errors)), shownOf)
			shared.Parts[n].Processes[i].Errors = strings.Join(lines, "")
			if whole.Verdict.IsNodeFault() {
				shared.Parts[n].Processes[i].Errors += gpuErrorLeftOut(p.Processes[i].Errors, strings.Join(lines, ""))
			}
		}
	}
}

func sameVerdict(a, b *analysis.Report) bool {
	v, w := a.Verdict, b.Verdict
	return v.Kind == w.Kind && v.WithoutArguments() == w.Summary && v.Signature == w.Signature && v.Message == w.Message && v.Provisional == w.Provisional &&
		slices.Equal(v.Ranks, w.Ranks) && slices.Equal(v.Hosts, w.Hosts)
}

func lostFindings(whole, shared *analysis.Report) (ids []string) {
	for _, f := range whole.Findings {
		if !slices.ContainsFunc(shared.Findings, func(g finding.Finding) bool { return g.ID == f.ID }) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// pack writes report.txt anew from the shared parts, since the job's own quotes the rest.
func pack(out io.Writer, shared *jobdata.Job, sources []archive.SourceFile) error {
	var report bytes.Buffer
	render.Report(&report, analysis.Analyze(shared))
	w := archive.NewWriter(out)
	if err := errors.Join(w.WriteNote("README.txt", readme), w.WriteNote("report.txt", report.Bytes())); err != nil {
		return err
	}
	for _, p := range shared.Parts {
		if err := w.WritePart(p); err != nil {
			return err
		}
	}
	for _, item := range shared.Items()[len(shared.Parts):] {
		if !shared.Has(item) {
			w.Omit(item, reason)
		} else if from, err := shared.Find(item); err != nil {
			return err
		} else if err := w.Copy(from, item); err != nil {
			return err
		}
	}
	if err := w.WriteSources(sources); err != nil {
		return err
	}
	return w.Close()
}
