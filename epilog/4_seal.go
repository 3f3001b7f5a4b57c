//go:build linux

package epilog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/capture/spool/eviction"
	"github.com/jobcrash/jobcrash/internal/capture/upload"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Bounds on what a worker may send, whoever controls it.
const (
	maxObjects  = 10000
	maxLateGaps = 100
)

// sealer turns the worker's bytes into sealed objects. It parses none of them, and
// the only key that it takes from the worker is a digest that it has checked itself.
type sealer struct {
	*node
	box     *spool.Outbox
	request *gather.Request
	job     storekey.Job
	evictor *eviction.Evictor
	room    int64 // for bulk
	pool    *archive.Pool
	// evidenceAt and bulkAt are the times at which this node may send.
	evidenceAt, bulkAt time.Time
	sealed             func()

	hasPart, done  bool
	objects, cores int
	earlyGaps      int // as the worker counted them
	gaps           []archive.Gap
}

func (n *node) newSealer(box *spool.Outbox, request *gather.Request) *sealer {
	job, end := request.Part.Job, request.Part.End
	nodes, _ := slurm.ExpandHosts(job.Nodes) // without them, it sends at once
	evidence, bulk := upload.Delays(len(nodes))
	return &sealer{
		node: n, box: box, request: request, job: storekey.Job{Cluster: storekey.Clean(job.Cluster), UID: job.UID, ID: job.ID},
		evictor: n.newEvictor(), room: int64(request.Capture.NodeLimit), pool: archive.NewPool(n.cfg.Upload.Threads),
		evidenceAt: end.Add(evidence), bulkAt: end.Add(bulk), sealed: func() {},
	}
}

// receive seals one message. Failing to seal bulk is a gap; any other error ends
// the gathering.
func (s *sealer) receive(h header, body io.Reader) (sealed bool, err error) {
	if h.Kind == kindDone {
		// The worker will now delete cores, so nothing may be gathered again.
		if err := s.box.Sync(); err != nil {
			return false, err
		}
		s.done = true
		return true, os.RemoveAll(statePath(s.box.Records()))
	}
	isPart := h.Kind == archive.KindPart
	if s.objects++; s.objects > maxObjects || s.hasPart == isPart || !isPart && s.request.Capture.StacksOnly {
		return false, errProtocol
	}
	id := s.request.Part.ID
	switch h.Kind {
	case archive.KindPart:
		s.earlyGaps = int(h.Gaps)
		err := s.sealPart(id, func(w *archive.Writer) error {
			return w.WritePartRecord(id, io.LimitReader(body, archive.MaxRecordSize))
		})
		return err == nil, err
	case archive.KindCore:
		item := archive.CoreItem(id, s.cores)
		s.cores++
		if err = s.seal(item, func(w *archive.Writer) error { return s.pool.WriteCore(w, item, body) }); err != nil {
			s.pool.Forget(item)
		}
	case archive.KindMemory:
		item := archive.MemoryItem(id)
		err = s.seal(item, func(w *archive.Writer) error { return w.WriteCore(item, body) })
	case archive.KindFile:
		item := archive.FileItem(h.SHA256)
		err = s.seal(item, func(w *archive.Writer) error { return w.WriteFile(item, body) })
	default:
		return false, errProtocol
	}
	if err != nil && len(s.gaps) < maxLateGaps {
		s.addGap(fmt.Sprintf("%.500s was not kept", h.What), err)
	}
	return err == nil, nil
}

// finish takes the worker's error, and reports whether the job was captured.
func (s *sealer) finish(workErr error) (captured bool, err error) {
	if workErr != nil {
		s.addGap("gathering on this node stopped early", workErr)
	}
	// A worker that fails cannot say whether the ranks that were killed matter.
	if !s.hasPart && (len(s.gaps) == 0 || !s.request.Failed && !s.request.Summary.Killed) {
		return false, workErr
	}
	if err := s.sealGaps(); err != nil {
		return s.hasPart, fmt.Errorf("%w; unrecorded gaps: %v", err, s.gaps)
	}
	gaps := s.earlyGaps + len(s.gaps)
	s.log.Info("sealed", "job", s.job.ID, "part", s.request.Part.ID, "gaps", gaps)
	s.counters.Add(metrics.Captures, 1)
	s.counters.Add(metrics.Gaps, int64(gaps))
	return true, workErr
}

func (s *sealer) addGap(what string, err error) {
	gap := archive.Gap{Message: fmt.Sprintf("%s: %.500v", what, err)}
	if limit, ok := errors.AsType[*spool.LimitError](err); ok {
		gap.Setting = limit.Setting
	}
	s.gaps = append(s.gaps, gap)
}

// sealGaps seals a part of its own for what went wrong after the evidence was sealed,
// and a marker that tells readers to wait for no more bulk.
func (s *sealer) sealGaps() error {
	if len(s.gaps) == 0 {
		return nil
	}
	late := s.request.Part
	late.ID, late.Gaps = newPartID(&late), s.gaps
	var err error
	if s.hasPart {
		err = s.box.SealMarker(s.job.LeftOutKey(storekey.NotSealed, s.request.Part.ID))
	} else {
		late.Replaces = nil // the parts of earlier gatherings hold more than this one
	}
	return errors.Join(err, s.sealPart(late.ID, func(w *archive.Writer) error { return w.WritePart(&late) }))
}

// sealPart seals a part and, after the first, the markers that lead to it.
func (s *sealer) sealPart(id string, write func(*archive.Writer) error) error {
	if err := s.seal(archive.PartItem(id), write); err != nil {
		return err
	}
	if !s.hasPart {
		s.hasPart = true
		names := []slurm.JobName{{Base: s.job.ID}}
		if alias, ok := slurm.ParseJobName(s.request.Part.Job.Alias); ok {
			// The alias goes first, so that the id of an array's element is never seen without it.
			names = []slurm.JobName{alias, names[0]}
		}
		for _, name := range names {
			if err := s.box.SealMarker(storekey.Marker{Name: name, Job: s.job}.Key()); err != nil {
				return err
			}
		}
	}
	defer s.sealed()
	return s.box.Sync()
}

func (s *sealer) seal(item archive.Item, write func(*archive.Writer) error) error {
	m, object := &meter{sealer: s, purpose: spool.ForEvidence}, spool.Object{Key: s.job.Key(item), NotBefore: s.evidenceAt}
	if item.IsBulk() {
		m.purpose, object.NotBefore, object.Part, object.Array = spool.ForBulk, s.bulkAt, s.request.Part.ID, s.array()
	}
	err := s.box.Seal(func(out io.Writer) (spool.Object, error) {
		digest := sha256.New()
		err := gather.WriteItem(io.MultiWriter(m, out, digest), write)
		object.Size, object.SHA256 = m.size, digest.Sum(nil)
		return object, err
	})
	if err == nil && item.IsBulk() {
		s.room -= m.size
	}
	return err
}

// array returns the id of the job's array, or 0. On a node without the batch step the
// id comes from the user's environment. Forging it evades only the smaller of two quotas.
func (s *sealer) array() uint32 {
	if alias, ok := slurm.ParseJobName(s.request.Part.Job.Alias); ok && alias.Separator == "_" {
		return alias.Base
	}
	for _, step := range s.request.Journal.Steps {
		if id, err := strconv.ParseUint(step.Env.Get("SLURM_ARRAY_JOB_ID"), 10, 32); err == nil && step.Step != slurm.BatchStep {
			return uint32(id)
		}
	}
	return 0
}

// meter counts an object's bytes, and refuses those for which there is no room.
type meter struct {
	*sealer
	purpose spool.Purpose
	size    int64
}

func (m *meter) Write(p []byte) (int, error) {
	if m.size += int64(len(p)); m.purpose == spool.ForBulk && m.size > m.room {
		return 0, &spool.LimitError{Setting: corepipe.OverNodeLimit(m.request.Capture).Setting, Reason: "the job has used its share of the node's spool"}
	}
	err := spool.CheckRoom(m.box.Dir, m.purpose)
	if err == nil {
		err = m.evictor.Take(config.Size(len(p)), m.purpose)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
