//go:build linux

package run

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

// maxCores bounds the cores that one follower keeps.
const maxCores = 16

// cores are kept as the pipe handler keeps them, but in files without names.
type cores struct {
	entries []corepipe.Entry
	files   []*os.File
	claims  []string
}

// takeCore runs just before a process loses its memory, so it must decide without knowing how the other ranks end.
func (f *follower) takeCore(p *observation.Process, isRoot bool, dump func() *io.SectionReader) {
	status, limits := archive.Status(*p.Status), f.Config.Capture
	if isRoot && status == 0 && !f.Ranks || len(f.cores.entries) == maxCores {
		return
	}
	request := gather.NewTracedRequest(f.Config, f.JobID, f.start)
	if p.Step = f.step(); isRoot && status.Signal() == 0 {
		request.Part.Job.Status = status
	}
	if !gather.IsOrigin(request, p, f.Modules) {
		return
	}
	e := corepipe.Entry{PID: p.PID, Step: p.Step, Time: time.Now()}
	if limits.StacksOnly || limits.CoreLimit == 0 {
		e.Cut = corepipe.Cut{Reason: "the configuration allows none"}
	} else if file, err := f.writeCore(&e, dump()); err != nil {
		e.Cut = corepipe.Cut{Reason: err.Error()}
	} else {
		e.File, f.cores.files = file.Name(), append(f.cores.files, file)
	}
	f.cores.entries = append(f.cores.entries, e)
}

func (f *follower) writeCore(e *corepipe.Entry, whole *io.SectionReader) (*os.File, error) {
	if err := f.ensureFolder(); err != nil {
		return nil, err
	}
	limits, content := f.Config.Capture, io.Reader(whole)
	if whole.Size() > int64(limits.CoreLimit) {
		e.Slim, e.Cut = true, *corepipe.OverCoreLimit(limits)
	} else if !f.claimFullCore() {
		e.Slim, e.Cut = true, corepipe.Cut{Setting: "capture.full_cores", Reason: fmt.Sprintf("a run keeps %d in full", limits.FullCores)}
	}
	if e.Slim {
		core, err := corefile.Open(whole, whole.Size())
		if err != nil {
			return nil, err
		}
		content = core.Slim(int64(limits.CoreLimit))
	}
	file, err := os.CreateTemp(string(f.folder), ".core.")
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	w := archive.NewWriter(buffered)
	if err = errors.Join(os.Remove(file.Name()), w.WriteCore(corepipe.Item, content), w.Close(), buffered.Flush()); err == nil {
		e.Size, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// claimFullCore keeps ranks that all crash at once from filling the disk.
func (f *follower) claimFullCore() bool {
	for place := range f.Config.Capture.FullCores {
		if claim := fmt.Sprint("core.", place); f.folder.Claim(claim) {
			f.cores.claims = append(f.cores.claims, claim)
			return true
		}
	}
	return false
}
