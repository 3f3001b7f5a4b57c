// Package jobdata holds one attempt of a job as a reader has it: its parts, with their secrets
// hidden, and a way to the bulk they refer to. The job may come from a file, a folder or a store.
package jobdata

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/secret"
)

// Source holds the items of a job.
type Source interface {
	archive.Finder
	io.Closer
	// Size returns how many bytes an item takes, or false if it is not there.
	Size(archive.Item) (int64, bool)
	// Absence says why an item is not there.
	Absence(archive.Item) string
	// Pending reports whether an item that is not there may yet come.
	Pending(archive.Item) bool
	// Stage prepares to read items whole, and may keep copies in dir to that end.
	// Another Stage in the same dir goes on from where one that failed left off.
	Stage(dir string, items []archive.Item, progress func(bytes int64)) error
	// Release frees what reading an item took. Its readers become useless.
	Release(archive.Item)
	// Verify checks all that is there against its digests.
	Verify(items []archive.Item) error
}

// Local gives a Source on this machine's file system the methods that it has no use for.
type Local struct{}

func (Local) Pending(archive.Item) bool                       { return false }
func (Local) Stage(string, []archive.Item, func(int64)) error { return nil }

// VerifyItem checks an item of a source that keeps each in an archive of its own.
func VerifyItem(s Source, item archive.Item) error {
	defer s.Release(item)
	r, err := s.Find(item)
	if err != nil {
		return err
	}
	return r.Verify()
}

// Job is one attempt of a job.
type Job struct {
	Source
	// Name is what to call it on a command line.
	Name string
	// Flags are those with which the reader chose the job, beside its name.
	Flags []string
	// Parts are sorted by job id and node. There is at least one. See also LeavePacked.
	Parts []*archive.Part
	// Unreadable says why parts that exist are not among Parts.
	Unreadable []error
	// Owner is the uid under which a store keeps the job. It is nil for a file or a folder, whose
	// parts may claim any.
	Owner *uint32

	running       bool
	secrets       *secret.Set
	exposed, slim map[archive.Item]bool
}

// LeavePacked makes this program leave packed the parts that it loads, which lets a million ranks fit in memory.
// It is for a verb that reads processes and tasks only through package analysis, which unpacks what it needs.
var LeavePacked bool

// Load reads the given parts out of source, and hides their secrets. It fails only if it can read none.
func Load(name string, source Source, parts []archive.Item) (*Job, error) {
	job := &Job{Source: source, Name: name, Parts: make([]*archive.Part, len(parts)), Unreadable: make([]error, len(parts))}
	var mu sync.Mutex
	digests := map[*archive.Part]*secret.Digest{}
	digest := func(p *archive.Part) {
		d := secret.NewDigest(p)
		mu.Lock()
		defer mu.Unlock()
		digests[p] = d
	}
	var group errgroup.Group
	group.SetLimit(max(16, runtime.GOMAXPROCS(0))) // the time goes in waiting for a store to answer
	for i, item := range parts {
		group.Go(func() error {
			defer source.Release(item)
			r, err := source.Find(item)
			if err == nil && LeavePacked {
				job.Parts[i], err = r.ReadPacked(item, digest)
			} else if err == nil {
				job.Parts[i], err = r.ReadPart(item)
			}
			job.Unreadable[i] = err
			source.Release(item)
			return nil
		})
	}
	_ = group.Wait() // errors are kept by part
	job.Parts = withoutReplaced(slices.DeleteFunc(job.Parts, func(p *archive.Part) bool { return p == nil }))
	job.Unreadable = slices.DeleteFunc(job.Unreadable, func(err error) bool { return err == nil })
	if len(job.Parts) == 0 {
		source.Close()
		return nil, cmp.Or(append(job.Unreadable, errors.New("it holds no node's report"))...)
	}
	slices.SortFunc(job.Parts, func(a, b *archive.Part) int {
		return cmp.Or(cmp.Compare(a.Job.ID, b.Job.ID), cmp.Compare(a.Node.Name, b.Node.Name), cmp.Compare(a.ID, b.ID))
	})
	job.endInterim()
	job.scrub(digests)
	return job, nil
}

func withoutReplaced(parts []*archive.Part) []*archive.Part {
	replaced := map[string]bool{}
	for _, p := range parts {
		for _, id := range p.Replaces {
			replaced[id] = true
		}
	}
	return slices.DeleteFunc(parts, func(p *archive.Part) bool { return replaced[p.ID] })
}

// Items lists the parts and then the bulk they refer to, whether it is there or not, and
// any source files.
func (j *Job) Items() []archive.Item {
	var parts, bulk []archive.Item
	for _, p := range j.Parts {
		parts = append(parts, archive.PartItem(p.ID))
		bulk = append(bulk, p.Bulk()...)
	}
	if j.Has(archive.SourcesItem) {
		bulk = append(bulk, archive.SourcesItem)
	}
	slices.Sort(bulk)
	return append(parts, slices.Compact(bulk)...)
}

// Has reports whether an item is there.
func (j *Job) Has(item archive.Item) bool {
	_, ok := j.Size(item)
	return ok
}

// Absent lists the bulk that the parts refer to and the source lacks.
func (j *Job) Absent() []archive.Item { return slices.DeleteFunc(j.Items(), j.Has) }

// MissingNodes lists the nodes of the allocation that have no part.
func (j *Job) MissingNodes() []string {
	missing := []string{}
	seen, expanded := map[string]bool{}, map[string]bool{}
	for _, p := range j.Parts {
		seen[p.Node.Name] = true
	}
	for _, p := range j.Parts {
		if expanded[p.Job.Nodes] || len(seen) > slurm.MaxHosts {
			continue
		}
		expanded[p.Job.Nodes] = true
		hosts, _ := slurm.ExpandHosts(p.Job.Nodes) // a malformed list names no node
		for _, host := range hosts {
			if !seen[host] {
				seen[host] = true
				missing = append(missing, slurm.ShortHost(host))
			}
		}
	}
	return missing
}
