// Package fetch joins what a job's nodes stored into one archive. It checks
// every entry as it copies it, and compresses nothing again.
package fetch

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"io"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/catalog"
	"github.com/jobcrash/jobcrash/internal/evidence"
	"github.com/jobcrash/jobcrash/internal/finding"
	"github.com/jobcrash/jobcrash/internal/render"
)

//go:embed README.txt
var readme []byte

// Options choose what a joined archive holds.
type Options struct {
	NoCores bool
}

// leavesOut says why an item is not wanted, or returns "".
func (o Options) leavesOut(item archive.Item) string {
	if o.NoCores && item.Kind() == archive.KindCore {
		return "left out by --no-cores"
	}
	return ""
}

// Size estimates how many bytes Join writes.
func Size(job *evidence.Job, o Options) (total int64) {
	for _, item := range job.Items() {
		if size, _ := job.Size(item); o.leavesOut(item) == "" {
			total += size
		}
	}
	return total
}

// Join writes one archive of the job.
func Join(out io.Writer, job *evidence.Job, o Options) error {
	if len(job.Unreadable) > 0 {
		return job.Unreadable[0]
	}
	var report bytes.Buffer
	render.Report(&report, finding.Analyze(job))
	w := archive.NewWriter(out)
	if err := errors.Join(w.WriteNote("README.txt", readme), w.WriteNote("report.txt", report.Bytes())); err != nil {
		return err
	}
	for _, item := range job.Items() {
		if reason := o.leavesOut(item); reason != "" {
			w.Omit(item, reason)
		} else if !job.Has(item) {
			w.Omit(item, job.Absence(item)+" when it was fetched")
		} else if from, err := job.Find(item); err != nil {
			return err
		} else if err := w.Copy(from, item); err != nil {
			return err
		}
	}
	return w.Close()
}

// Await calls open until the job is complete or patience runs out, and returns
// its last result.
func Await(ctx context.Context, patience time.Duration, o Options, open func() (*evidence.Job, error)) (*evidence.Job, error) {
	deadline := time.Now().Add(patience)
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, 3*time.Second) {
		job, err := open()
		if err != nil && !errors.Is(err, catalog.ErrNoJob) || err == nil && complete(job, o) || !time.Now().Before(deadline) {
			return job, err
		}
		if job != nil {
			job.Close()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

func complete(job *evidence.Job, o Options) bool {
	for _, item := range job.Absent() {
		if o.leavesOut(item) == "" {
			return false
		}
	}
	return len(job.MissingNodes()) == 0
}
