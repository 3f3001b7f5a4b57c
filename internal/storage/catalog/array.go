package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

const (
	// maxPause is the longest time between two failures that are taken for those of one array.
	maxPause = 30 * 24 * time.Hour
	// elementsAtOnce bounds the elements that are in memory together.
	elementsAtOnce = 8
)

// ArrayError means that an id is that of an array in which several elements failed.
type ArrayError struct {
	ID uint32
	// Indexes are those of the failed elements, and Earlier those that failed in an array
	// which had the id before. Both are sorted.
	Indexes, Earlier []int

	markers []marker // one for each of Indexes
}

func (a *ArrayError) Error() string {
	return fmt.Sprintf("job %[1]d is an array in which %[2]d elements failed: %[1]d_[%[3]s]\n"+
		"name one, such as %[4]s; 'jobcrash show %[1]d' groups them by cause",
		a.ID, len(a.Indexes), phrase.Ranges(a.Indexes, 16), a.markers[0].Name)
}

// oneElement returns the marker of the latest array's only failed element, or else an *ArrayError.
func oneElement(markers []marker) ([]marker, error) {
	slices.SortStableFunc(markers, byTime)
	first := startOfLatest(markers)
	earlier, latest := distinct(markers[:first]), distinct(markers[first:])
	if len(latest) == 1 {
		return latest, nil
	}
	index := func(m marker) int { return int(m.Name.Index) }
	return nil, &ArrayError{ID: latest[0].Name.Base, Indexes: lists.Map(latest, index), Earlier: lists.Map(earlier, index), markers: latest}
}

func distinct(markers []marker) []marker {
	slices.SortFunc(markers, byIndex)
	return slices.CompactFunc(markers, func(a, b marker) bool { return a.Name == b.Name })
}

// startOfLatest returns where the latest array begins among markers in the order of their times.
// Within one array, an index and a job id belong together. Where they do not, Slurm has reused
// the array's id, and the longest pause since then is taken for the border.
func startOfLatest(markers []marker) int {
	jobs, indexes := map[uint32]uint32{}, map[uint32]uint32{}
	border, longest := 0, time.Duration(-1)
	for i, m := range slices.Backward(markers) {
		if i+1 < len(markers) {
			if pause := markers[i+1].Modified.Sub(m.Modified); pause > longest {
				border, longest = i+1, pause
			}
		}
		job, indexSeen := jobs[m.Name.Index]
		index, jobSeen := indexes[m.Job.ID]
		if longest > maxPause || indexSeen && job != m.Job.ID || jobSeen && index != m.Name.Index {
			return border
		}
		jobs[m.Name.Index], indexes[m.Job.ID] = m.Job.ID, m.Name.Index
	}
	return 0
}

// Element is the latest failed attempt of one of an array's elements.
type Element struct {
	Name     slurm.JobName
	Attempts int
	Job      *jobdata.Job // nil if Err is not
	Err      error
}

// EachElement calls visit for several failed elements at once, each with its place in a.Indexes.
// An element's job is closed when visit returns. It gives up only if the store stays unavailable.
func (c *Catalog) EachElement(ctx context.Context, a *ArrayError, visit func(int, Element)) error {
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(elementsAtOnce)
	var unanswered atomic.Int32 // in a row
	for i, m := range a.markers {
		if reading.Err() != nil {
			break
		}
		group.Go(func() error {
			e := Element{Name: m.Name}
			if e.Job, e.Attempts, e.Err = c.open(reading, m.Name, []marker{m}, 0); e.Err == nil {
				defer e.Job.Close()
			} else if errors.Is(e.Err, ErrNoJob) {
				e.Err = fmt.Errorf("job %s: its reports are no longer in the store", m.Name)
			}
			if !errors.Is(e.Err, store.ErrUnavailable) {
				unanswered.Store(0)
			} else if unanswered.Add(1) >= elementsAtOnce {
				return e.Err
			}
			visit(i, e)
			return nil
		})
	}
	return errors.Join(group.Wait(), ctx.Err())
}
