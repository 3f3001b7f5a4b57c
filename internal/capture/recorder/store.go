//go:build linux

package recorder

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/policy"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/ledger"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// store writes the recording within its size limit, and keeps its summary up to date.
type store struct {
	dir       string
	account   *ledger.Account
	allowance int64 // what has been claimed in it
	file      *observation.Writer
	lastOwner uint64
	kept      policy.Retention[uint64] // by owner

	summary   observation.Summary // with the gaps of earlier recorders only
	published [5]bool
	losses
}

func openStore(settings control.Settings) (*store, error) {
	account, err := ledger.Open(filepath.Dir(settings.Dir), ledger.Recordings, settings.Job, settings.SpoolLimit)
	if err != nil {
		return nil, err
	}
	file, earlier, err := observation.Create(settings.Dir, observation.Origin{UID: settings.UID, Arch: procstate.Arch(runtime.GOARCH), VDSO: readVDSO()})
	if err != nil {
		return nil, err
	}
	s := &store{dir: settings.Dir, account: account, file: file, summary: observation.Summary{Complete: true}}
	s.kept.Drop = s.drop
	if summary, err := observation.LoadSummary(s.dir); err == nil {
		s.summary = summary
	}
	for _, owner := range slices.Sorted(maps.Keys(earlier)) {
		s.lastOwner = owner
		s.kept.Add(owner, policy.Class(earlier[owner].Class))
	}
	return s, s.report(false).Save(s.dir)
}

// readVDSO returns the image that the kernel gives every 64-bit process.
func readVDSO() []byte {
	for _, r := range procfs.ReadRegions(os.Getpid(), "maps") {
		if r.Path == procstate.VDSO {
			return procstate.Read(procfs.Memory(os.Getpid()), r.Start, make([]byte, r.End-r.Start))
		}
	}
	return nil
}

func (s *store) newOwner() uint64 {
	s.lastOwner++
	return s.lastOwner
}

func (s *store) check(err error) bool {
	s.failure = cmp.Or(s.failure, err)
	return err == nil
}

// makeRoom evicts processes until size more bytes fit, and reports whether they do.
func (s *store) makeRoom(size int) bool {
	for !s.afford(s.file.Size() + int64(size)) {
		if !s.kept.Shrink() {
			return false
		}
		s.overLimit++
	}
	return true
}

// afford reports whether the recording may have size bytes, and claims them from
// the node. The last quarter of the node's allowance is for jobs that need little.
func (s *store) afford(size int64) bool {
	if size <= s.allowance {
		return true
	}
	const step = 256 << 10
	limit := s.account.Limit
	ceiling, most := limit/4*3, limit/2
	if size <= limit/512 {
		ceiling, most = limit, limit/512
	}
	amount := min(size+step, most)
	if amount < size || s.account.Claim(amount, ceiling) != nil {
		return false
	}
	s.allowance = amount
	return true
}

func (s *store) put(key observation.Key, body []byte) bool {
	if !s.makeRoom(len(body)) {
		s.refused++
		return false
	}
	return s.check(s.file.Put(key, body))
}

// describe writes a process's entry. It does so even in a full recording if the process
// has samples there, since those are of no use without the entry.
func (s *store) describe(owner uint64, entry *observation.Entry) {
	if !s.makeRoom(0) && !s.file.Has(owner) {
		s.refused++
		return
	}
	s.check(s.file.Describe(owner, entry))
}

func (s *store) drop(owner uint64)  { s.check(s.file.Drop(owner)) }
func (s *store) erase(owner uint64) { s.check(s.file.Erase(owner)) }

func (s *store) forget(owner uint64, o observation.Occasion) {
	for _, sample := range o.Samples {
		s.file.Forget(observation.Key{Owner: owner, Part: sample.Part})
	}
	for _, extent := range o.Memory {
		s.file.Forget(observation.Key{Owner: owner, Part: extent.Part})
	}
}

// publish saves the summary when it has changed, in case the recorder is killed.
func (s *store) publish() {
	if now := [...]bool{s.summary.Faults, s.summary.Ranks, s.summary.Killed, s.summary.Errors, s.summary.OOM}; now != s.published {
		s.published = now
		s.check(s.report(false).Save(s.dir))
	}
}

func (s *store) close() error {
	return errors.Join(s.file.Close(), s.report(true).Save(s.dir), s.account.Close())
}
