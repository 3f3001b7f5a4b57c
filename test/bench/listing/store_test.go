package listing_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/replay"
)

const (
	// pause is the time between two failures, which makes 100,000 in a year.
	pause    = 315 * time.Second
	users    = 400
	binaries = 3 // of each job
)

// failure is the evidence of a job that really failed in the lab, and its verdict.
type failure struct {
	parts           []*archive.Part
	kind, signature string
}

// job is a failure as some user had it.
type job struct {
	storekey.Job
	*failure
	end time.Time
}

func (j job) user() string { return fmt.Sprint("user", j.UID) }

// history returns n jobs, latest first, of which one in seven has two nodes. A few of the users
// have most of them.
func history(b *testing.B, n int) []job {
	byNodes := map[int][]*failure{}
	for _, c := range replay.Cases() {
		if len(c.Without) > 0 || c.Added != "" {
			continue
		}
		// Arrays and heterogeneous jobs have ids in their evidence that would not fit a new one.
		r, parts := replay.Report(b, c.Test), c.Parts(b)
		if n := len(parts); !r.Job.Running && r.Job.Alias == "" && parts[0].Job.ID == parts[n-1].Job.ID {
			byNodes[n] = append(byNodes[n], &failure{parts, r.Verdict.Kind, r.Verdict.Signature})
		}
	}
	random, now, jobs := rand.New(rand.NewPCG(1, 1)), time.Now().Truncate(time.Second), make([]job, n)
	for i := range jobs {
		failures := byNodes[1+i%7/6]
		jobs[i] = job{
			Job:     storekey.Job{Cluster: lab.Name, UID: 2000 + uint32(users*random.Float64()*random.Float64()), ID: uint32(5_000_000 - 20*i - random.IntN(20))},
			failure: failures[random.IntN(len(failures))], end: now.Add(-time.Duration(i) * pause),
		}
	}
	return jobs
}

// objects returns what the job's nodes store. The parts come from the real writer. The bulk is
// empty, since a list sees only its names.
func (j job) objects() (map[string][]byte, error) {
	objects := map[string][]byte{storekey.Marker{Name: slurm.JobName{Base: j.ID}, Job: j.Job}.Key(): nil}
	for _, recorded := range j.parts {
		p := *recorded
		p.Job.ID, p.Job.UID, p.Job.User = j.ID, j.UID, j.user()
		p.Start, p.End = j.end.Add(-p.End.Sub(p.Start)), j.end
		p.ID = storekey.Span{Node: p.Node.Name, Start: p.Start, End: p.End}.NewPartID()
		p.Texts = slices.Clone(p.Texts)
		for i := range p.Texts {
			for _, form := range []string{"JOB %d ", "STEP %d.", "StepId=%d."} { // as Slurm's messages name a job
				p.Texts[i].Head = bytes.ReplaceAll(p.Texts[i].Head, fmt.Appendf(nil, form, recorded.Job.ID), fmt.Appendf(nil, form, j.ID))
			}
		}
		var data bytes.Buffer
		w := archive.NewWriter(&data)
		if err := errors.Join(w.WritePart(&p), w.Close()); err != nil {
			return nil, err
		}
		key := j.Key(archive.PartItem(p.ID))
		entry, _ := storekey.EntryOf(key)
		objects[key], objects[entry.Key()], objects[j.Key(archive.MemoryItem(p.ID))] = data.Bytes(), nil, nil
	}
	for i := range byte(binaries) {
		objects[j.Key(archive.FileItem(bytes.Repeat([]byte{i}, 32)))] = nil
	}
	return objects, nil
}

// fill writes the jobs as files, which is how both a directory store and the S3 server keep
// objects. Through either, it would take many minutes.
func fill(dir string, jobs []job) error {
	write := func(key string, data []byte) error {
		path := filepath.Join(dir, key)
		err := os.WriteFile(path, data, 0o644)
		if errors.Is(err, os.ErrNotExist) {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
		}
		return err
	}
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, j := range jobs {
		group.Go(func() error {
			objects, err := j.objects()
			for key, data := range objects {
				err = errors.Join(err, write(key, data))
			}
			return err
		})
	}
	return errors.Join(group.Wait(), write(storekey.CompleteKey(lab.Name), nil))
}
