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
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/retention"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/capture/upload"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Bounds on what a worker may send, whoever controls it.
const (
	maxObjects  = 10000
	maxLateGaps = 100
)

// settingError is a limit that a setting would lift.
type settingError struct{ message, setting string }

func (e *settingError) Error() string { return e.message }

func gapFor(what string, err error) archive.Gap {
	gap := archive.Gap{Message: fmt.Sprintf("%s: %.500v", what, err)}
	if limit, ok := errors.AsType[*settingError](err); ok {
		gap.Setting = limit.setting
	} else if limit, ok := errors.AsType[*retention.LimitError](err); ok {
		gap.Setting = limit.Key
	} else if errors.Is(err, spool.ErrFull) {
		gap.Setting = "spool"
	}
	return gap
}

// sealer turns the worker's bytes into sealed objects. It parses none of them,
// and takes no key from the worker but a digest that it has checked itself.
type sealer struct {
	box     *spool.Outbox
	request *gather.Request
	keeper  *retention.Keeper
	room    int64 // for bulk
	pool    *archive.Pool
	// evidenceAt and bulkAt are this node's turns to send.
	evidenceAt, bulkAt time.Time
	sealed             func()

	hasPart   bool
	done      bool
	objects   int
	cores     int
	earlyGaps int // as the worker counted them
	gaps      []archive.Gap
}

func newSealer(box *spool.Outbox, request *gather.Request, cfg *config.Config, keeper *retention.Keeper, sealed func()) *sealer {
	nodes, _ := slurm.ExpandHosts(request.Part.Job.Nodes) // without them, it sends at once
	evidence, bulk := upload.Delays(len(nodes))
	return &sealer{
		box: box, request: request, keeper: keeper, room: int64(cfg.Capture.NodeLimit), pool: archive.NewPool(cfg.Upload.Threads),
		evidenceAt: request.Part.End.Add(evidence), bulkAt: request.Part.End.Add(bulk), sealed: sealed,
	}
}

func (s *sealer) job() storekey.Job {
	job := s.request.Part.Job
	return storekey.Job{Cluster: storekey.Clean(job.Cluster), UID: job.UID, ID: job.ID}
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
		return true, os.RemoveAll(orderPath(s.box.Records()))
	}
	isPart := h.Kind == archive.KindPart
	if s.objects++; s.objects > maxObjects || s.hasPart == isPart || !isPart && s.request.Capture.StacksOnly {
		return false, errors.New("the worker broke the protocol")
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
		if err = s.sealBulk(item, func(w *archive.Writer) error { return s.pool.WriteCore(w, item, body) }); err != nil {
			s.pool.Forget(item)
		}
	case archive.KindMemory:
		item := archive.MemoryItem(id)
		err = s.sealBulk(item, func(w *archive.Writer) error { return w.WriteCore(item, body) })
	case archive.KindFile:
		item := archive.FileItem(h.SHA256)
		err = s.sealBulk(item, func(w *archive.Writer) error { return w.WriteFile(item, body) })
	default:
		return false, errors.New("the worker broke the protocol")
	}
	if err != nil && len(s.gaps) < maxLateGaps {
		s.gaps = append(s.gaps, gapFor(fmt.Sprintf("%.500s was not kept", h.What), err))
	}
	return err == nil, nil
}

// sealGaps tells what went wrong after the evidence was sealed, in a part of its
// own, and that readers need wait for no more bulk.
func (s *sealer) sealGaps() error {
	if len(s.gaps) == 0 {
		return nil
	}
	late := s.request.Part
	late.ID, late.Gaps = stay(&late).NewPartID(), s.gaps
	var err error
	if s.hasPart {
		err = s.box.SealMarker(s.job().LeftOutKey(storekey.NotSealed, s.request.Part.ID))
	} else {
		late.Replaces = nil // they know more
	}
	return errors.Join(err, s.sealPart(late.ID, func(w *archive.Writer) error { return w.WritePart(&late) }))
}

// sealPart seals a part and, after the first, the markers that lead to it.
func (s *sealer) sealPart(id string, write func(*archive.Writer) error) error {
	if err := s.seal(archive.PartItem(id), &meter{sealer: s, purpose: spool.ForEvidence}, write); err != nil {
		return err
	}
	if !s.hasPart {
		s.hasPart = true
		job := s.job()
		names := []slurm.JobName{{Base: job.ID}}
		if alias, ok := slurm.ParseJobName(s.request.Part.Job.Alias); ok {
			// First, so that the id of an array's element is never seen without it.
			names = []slurm.JobName{alias, names[0]}
		}
		for _, name := range names {
			if err := s.box.SealMarker(storekey.Marker{Name: name, Job: job}.Key()); err != nil {
				return err
			}
		}
	}
	defer s.sealed()
	return s.box.Sync()
}

func (s *sealer) sealBulk(item archive.Item, write func(*archive.Writer) error) error {
	m := &meter{sealer: s, purpose: spool.ForBulk}
	err := s.seal(item, m, write)
	if err == nil {
		s.room -= m.size
	}
	return err
}

func (s *sealer) seal(item archive.Item, m *meter, write func(*archive.Writer) error) error {
	return s.box.Seal(func(out io.Writer) (spool.Object, error) {
		digest := sha256.New()
		w := archive.NewWriter(io.MultiWriter(m, out, digest))
		err := write(w)
		if err == nil {
			err = w.Close()
		}
		object := spool.Object{Key: s.job().Key(item), Size: m.size, SHA256: digest.Sum(nil), NotBefore: s.evidenceAt}
		if item.IsBulk() {
			object.NotBefore, object.Part, object.Array = s.bulkAt, s.request.Part.ID, s.array()
		}
		return object, err
	})
}

// array returns the id of the job's array, or 0. Away from the batch step it is the
// user's word, by which they can evade only the smaller of two quotas.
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
		return 0, &settingError{"the job has used its share of the node's spool", corepipe.OverNodeLimit(m.request.Capture).Setting}
	}
	err := spool.CheckRoom(m.box.Dir, m.purpose)
	if err == nil {
		err = m.keeper.Take(config.Size(len(p)), m.purpose)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
