// Package fetch joins what a job's nodes stored into one archive. It checks
// every entry as it copies it, and only its full cores can hold a known secret.
package fetch

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/safefile"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
)

//go:embed README.txt
var readme []byte

// Progress is told how many bytes there are to move, and then of each that has been.
type Progress interface {
	ChangeMax64(total int64)
	Add64(bytes int64) error
}

// Join writes one archive of the job to path. The objects are first downloaded
// into a hidden folder beside it, which stays if that is interrupted, so that the
// same call goes on from there.
func Join(ctx context.Context, path string, job *jobdata.Job, o Options, progress Progress) (err error) {
	if len(job.Unreadable) > 0 {
		return job.Unreadable[0]
	}
	unwanted, err := o.plan(job)
	if err != nil {
		return err
	}
	// A chosen core takes only the blocks that it needs of the others.
	alone := func(item archive.Item) bool { return o.narrowed() && item.Kind() == archive.KindCore }
	var whole []archive.Item
	var total int64
	for _, item := range job.Items() {
		if size, ok := job.Size(item); ok && unwanted[item] == "" {
			// The parts are in memory already.
			if total += size; !alone(item) && item.Kind() != archive.KindPart {
				whole = append(whole, item)
			}
		}
	}
	progress.ChangeMax64(2 * total)                            // downloaded, then checked and copied
	advance := func(bytes int64) { _ = progress.Add64(bytes) } // it fails only past an estimate
	return safefile.Save(path, func(out io.Writer) (err error) {
		staging := stagingDir(path)
		if err := makePrivate(staging); err != nil {
			return err
		}
		if err := job.Stage(staging, whole, advance); err != nil {
			return fmt.Errorf("%w; run the same command to go on from what is in %s", err, staging)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
		return write(watchedWriter{ctx, out, advance}, job, unwanted, o)
	})
}

func stagingDir(path string) string {
	if safefile.IsStream(path) {
		path = "jobcrash" // there is no room beside /dev/stdout
	}
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".download")
}

// makePrivate refuses a folder that someone else has put there: its name is known beforehand.
func makePrivate(dir string) error {
	if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || info.Mode()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		err = fmt.Errorf("%s is not a private folder of yours; remove it, or choose another -o", dir)
	}
	return err
}

func write(out io.Writer, job *jobdata.Job, unwanted map[archive.Item]string, o Options) error {
	var report bytes.Buffer
	render.Report(&report, analysis.Analyze(job))
	w := archive.NewWriter(out)
	err := errors.Join(w.WriteNote("README.txt", readme), w.WriteNote("report.txt", report.Bytes()))
	items := newCopier(w, job, o.narrowed())
	defer items.releaseCores()
	for _, item := range job.Items() {
		switch {
		case err != nil:
			return err
		case item == archive.SourcesItem && o.Sources != nil:
		case unwanted[item] != "":
			w.Omit(item, unwanted[item])
		case job.Pending(item):
			w.Omit(item, "not in the store yet when this was fetched")
		case !job.Has(item):
			w.Omit(item, job.Absence(item))
		default:
			err = items.copy(item)
		}
	}
	if err = errors.Join(err, w.WriteSources(o.Sources)); err != nil {
		return err
	}
	return w.Close()
}

// watchedWriter reports progress, and fails once its context is done.
type watchedWriter struct {
	ctx     context.Context
	out     io.Writer
	advance func(int64)
}

func (w watchedWriter) Write(p []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	w.advance(int64(len(p)))
	return w.out.Write(p)
}

// JoinFolder turns a folder into one archive at path. If that fails, the folder stays.
func JoinFolder(ctx context.Context, f rundir.Folder, path string) error {
	job, err := f.OpenAll()
	if err != nil {
		return err
	}
	defer job.Close()
	if err := Save(ctx, job, path); err != nil {
		return fmt.Errorf("%w; what was captured is in %s", err, f)
	}
	return os.RemoveAll(string(f))
}

// Save writes a job that is at hand as one archive.
func Save(ctx context.Context, job *jobdata.Job, path string) error {
	return Join(ctx, path, job, Options{}, unseen{})
}

type unseen struct{}

func (unseen) ChangeMax64(int64) {}
func (unseen) Add64(int64) error { return nil }
