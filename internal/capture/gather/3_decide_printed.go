//go:build linux

package gather

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// printed is the state of addPrinted.
type printed struct {
	*draft
	files   []archive.Text // the output files, with those that only another node keeps
	added   []printer
	settled bool // a gap has been added, or a later failure has its text
	count   int  // of the files and texts that were added, or would have been
}

// addPrinted adds what failed processes printed that no output file holds: their own
// redirected files, and the text that was seen on its way to a pipe or a terminal.
func (d *draft) addPrinted() {
	p := &printed{draft: d, files: lists.Where(d.Texts, func(t archive.Text) bool { return t.Kind == archive.TextOutput })}
	processes := d.printers()
	if len(processes) > 0 && d.isBatch() && d.request.source.Name == archive.SourceRecorder {
		// A node that did not run the script leaves its output to the one that did.
		if text, err := readText(archive.TextOutput, d.scriptOutput(), 0, int64(d.request.Capture.OutputLimit)); err == nil {
			p.files = append(p.files, text)
		}
	}
	first := len(d.Texts)
	hasFile := lists.Map(processes, p.addFile)
	for i, process := range processes {
		if hasFile[i] {
			continue
		}
		p.addText(process)
		p.noteMissed(process)
	}
	d.orderPrinted(first, processes)
	if p.count > maxOutputs {
		d.AddGap("", "the output of %d more processes that failed was not kept: a node keeps %d", p.count-maxOutputs, maxOutputs)
	}
	d.noteUnseenTask()
}

// orderPrinted puts the texts from first on where they would be in one output file, since the
// judge goes by what comes last: a cause follows the job's files, and a failure that the job outlived precedes them.
func (d *draft) orderPrinted(first int, processes []printer) {
	place := func(t archive.Text) int {
		return slices.IndexFunc(processes, func(p printer) bool { return p.PID == t.PID })
	}
	added := slices.Clone(d.Texts[first:])
	slices.SortStableFunc(added, func(a, b archive.Text) int { return place(b) - place(a) })
	early := len(lists.Where(added, func(t archive.Text) bool { return processes[place(t)].standing >= passed }))
	d.Texts = slices.Concat(added[:early], d.Texts[:first], added[early:])
}

// addFile reports whether the file of the process's errors is among the output.
func (p *printed) addFile(process printer) bool {
	o := process.Output
	if o.File != "" && slices.ContainsFunc(p.files, func(t archive.Text) bool { return t.Path == o.File }) {
		return true
	}
	// A file that is appended to may end with another job's error, so it is the second choice.
	if o.File == "" || o.Appends && o.Missed == "" {
		return false
	}
	if p.count >= maxOutputs {
		p.count++
		return true
	}
	if p.draft.addText(archive.TextOutput, o.File, p.request.OutputStart[o.File], p.request.Capture.OutputLimit, "capture.output_limit") != nil {
		return false // it was in a container, or has been removed
	}
	text := &p.Texts[len(p.Texts)-1]
	text.PID = process.PID
	p.files, p.count = append(p.files, *text), p.count+1
	return holds(lastLines(o.Text), text.Head, text.Tail) // a later command may have written over it
}

func (p *printed) addText(process printer) {
	o := process.Output
	lines := lastLines(o.Text)
	isKept := slices.ContainsFunc(p.files, func(t archive.Text) bool { return holds(lines, t.Head, t.Tail) }) ||
		slices.ContainsFunc(p.added, func(other printer) bool {
			return !arePeers(process, other) && holds(lines, other.Output.Text)
		})
	isVictim := process.standing == killed &&
		slices.ContainsFunc(p.added, func(other printer) bool { return other.standing == cause && arePeers(process, other) })
	// Text has no NUL, so that is data which a program wrote where its errors go too.
	if len(lines) == 0 || isKept || isVictim || bytes.IndexByte(o.Text[len(o.Text)/2:], 0) >= 0 {
		return
	}
	if p.count++; p.count > maxOutputs {
		return
	}
	limit := p.request.Capture.OutputLimit
	kept, size, which := o.Text[max(len(o.Text)-int(limit), 0):], o.Size, "the last "
	if o.Missed != "" {
		marked := fmt.Appendf(nil, "%s\n%s\n", bytes.TrimSuffix(kept, []byte{'\n'}), joblog.UnseenEnd)
		kept, size, which = marked, size+int64(len(marked)-len(kept)), ""
	}
	text := archive.Text{Kind: archive.TextOutput, Path: p.outputName(process), PID: process.PID, Size: size, Head: kept}
	if int64(len(kept)) < size {
		text.Head, text.Tail = nil, kept
		p.AddGap("", "only %s%s of the %s was kept", which, config.Size(len(kept)), text.Path)
	}
	p.Texts, p.added = append(p.Texts, text), append(p.added, process)
}

// noteMissed adds one gap at most, and none for a failure that another with its text came after.
func (p *printed) noteMissed(process printer) {
	why := process.Output.Missed
	// In a batch job, what a task or a command that was never inspected printed is most likely in the output file.
	likelyKept := p.isBatch() && (process.CPUs == "" || isNumbered(process.Step) || process.standing == killed)
	if p.settled || process.standing == bystander || why != "" && likelyKept {
		return
	}
	if p.settled = true; why != "" {
		p.AddGap("", "the last %s may be missing: it went to no file that is kept, and %s", p.outputName(process), why)
	}
}

// lastLines stands for a text in a comparison, since a launcher mixes lines and puts labels in front of them.
func lastLines(text []byte) (lines [][]byte) {
	for text = bytes.TrimSpace(text); len(text) > 0 && len(lines) < 3; {
		start := bytes.LastIndexByte(text, '\n') + 1
		lines, text = append(lines, text[start:]), bytes.TrimSpace(text[:start])
	}
	return lines
}

func holds(lines [][]byte, texts ...[]byte) bool {
	return !slices.ContainsFunc(lines, func(line []byte) bool {
		return !slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, line) })
	})
}

func (d *draft) outputName(p printer) string {
	return fmt.Sprintf("output of %s (pid %d on %s)", path.Base(cmp.Or(p.Executable, "a task")), p.PID, d.Node.Name)
}

// noteUnseenTask adds a gap for a task of an interactive job that failed while no source watched it.
func (d *draft) noteUnseenTask() {
	if d.isBatch() {
		return
	}
	seen := map[int]bool{}
	for _, p := range d.request.source.Processes {
		seen[p.PID] = true
	}
	for _, s := range d.Steps {
		if slices.ContainsFunc(s.Tasks, func(t archive.Task) bool {
			return t.Exit != nil && t.Exit.Status != 0 && t.Stderr == "" && !seen[t.PID]
		}) {
			d.AddGap("", "the output of step %s is missing: it went to a terminal or a pipe, and the step was not recorded", s.ID)
			return
		}
	}
}
