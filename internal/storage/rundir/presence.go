package rundir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
)

const presencePrefix = ".running."

// Presence is a hidden file which says that a rank may yet write its part.
type Presence struct {
	folder Folder
	path   string
	since  time.Time // by the file system's clock
}

// Enter makes the folder if it is missing.
func (f Folder) Enter(name string) (*Presence, error) {
	p := &Presence{folder: f, path: filepath.Join(string(f), fmt.Sprint(presencePrefix, name, ".", os.Getpid()))}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	if err := p.Renew(); err != nil {
		return nil, err
	}
	info, err := os.Stat(p.path)
	if err == nil {
		p.since = info.ModTime()
	}
	return p, err
}

// Renew tells readers that the rank is at work.
func (p *Presence) Renew() error { return os.WriteFile(p.path, []byte("\n"), 0o600) }

// Hold renews the presence every second, and returns when the rank has left.
func (p *Presence) Hold() {
	for unix.Utimes(p.path, nil) != unix.ENOENT { // unlike Renew, it cannot bring the file back
		time.Sleep(time.Second)
	}
}

// Leave removes the file.
func (p *Presence) Leave() { _ = os.Remove(p.path) } // a leftover file only makes a reader wait a moment

// presences returns when each was last renewed.
func (f Folder) presences() map[string]time.Time {
	all := map[string]time.Time{}
	entries, _ := os.ReadDir(string(f)) // whoever reads the parts reports it
	for _, e := range entries {
		if info, err := e.Info(); err == nil && strings.HasPrefix(e.Name(), presencePrefix) {
			all[filepath.Join(string(f), e.Name())] = info.ModTime()
		}
	}
	return all
}

// lastWrite returns when an item of these kinds was last added.
func (f Folder) lastWrite(kinds ...string) (last time.Time) {
	for _, kind := range kinds {
		if info, err := os.Stat(filepath.Join(string(f), kind)); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// AwaitOthers waits, after Leave, for the ranks that are still running. It reports whether one of
// them fails, in which case this rank's early exit may have been the cause.
func (p *Presence) AwaitOthers() (failed bool) {
	var others []string
	for path, renewed := range p.folder.presences() {
		if renewed.After(p.since.Add(-time.Minute)) { // an older one was left by a run that was killed
			others = append(others, path)
		}
	}
	for pause, deadline := 20*time.Millisecond, time.Now().Add(time.Hour); ; pause = min(2*pause, time.Second) {
		// Only one running rank is polled after each pause, so that many ranks do not flood the file server.
		for len(others) > 0 {
			if _, err := os.Stat(others[0]); err == nil {
				break
			}
			others = others[1:]
		}
		if failed = p.folder.lastWrite(archive.KindPart).After(p.since); failed || len(others) == 0 || time.Now().After(deadline) {
			return failed
		}
		time.Sleep(pause)
	}
}

// Settle waits for ranks that are still writing: a launcher does not wait for
// the tracers of those that it has killed.
func (f Folder) Settle() {
	const notice = 750 * time.Millisecond // for a tracer to learn that its rank has just been killed
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		times, quiet, least := []time.Time{f.lastWrite(archive.KindPart)}, 1500*time.Millisecond, time.Duration(0)
		for _, renewed := range f.presences() {
			times, quiet, least = append(times, renewed), 5*time.Second, notice
		}
		if time.Since(start) >= least && time.Since(slices.MaxFunc(times, time.Time.Compare)).Abs() > quiet {
			return
		}
	}
}
