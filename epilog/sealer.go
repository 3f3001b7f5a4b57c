//go:build linux

package epilog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/gather"
	"github.com/jobcrash/jobcrash/internal/layout"
	"github.com/jobcrash/jobcrash/internal/slurm"
	"github.com/jobcrash/jobcrash/internal/spool"
	"github.com/jobcrash/jobcrash/internal/upload"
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
	if limit := new(settingError); errors.As(err, &limit) {
		gap.Setting = limit.setting
	}
	return gap
}

// sealer turns the worker's bytes into sealed objects. It parses none of them,
// and takes no key from the worker but a digest that it has checked itself.
type sealer struct {
	box     *spool.Outbox
	request *gather.Request
	room    int64 // for bulk
	pool    *archive.Pool
	// evidenceAt and bulkAt are this node's turns to send.
	evidenceAt, bulkAt time.Time
	sealed             func()

	hasPart bool
	objects int
	cores   int
	gaps    []archive.Gap
}

func newSealer(box *spool.Outbox, request *gather.Request, cfg *config.Config, sealed func()) *sealer {
	nodes, _ := slurm.ExpandHosts(request.Part.Job.Nodes) // without them, it sends at once
	evidence, bulk := upload.Delays(len(nodes))
	return &sealer{
		box: box, request: request, room: int64(cfg.Capture.NodeLimit), pool: archive.NewPool(cfg.Upload.Threads),
		evidenceAt: request.Part.End.Add(evidence), bulkAt: request.Part.End.Add(bulk), sealed: sealed,
	}
}

func (s *sealer) job() layout.Job {
	job := s.request.Part.Job
	return layout.Job{Cluster: layout.Clean(job.Cluster), UID: job.UID, ID: job.ID}
}

// receive seals one message. Failing to seal bulk is a gap; any other error ends
// the gathering.
func (s *sealer) receive(h header, body io.Reader) (sealed bool, err error) {
	if s.objects++; s.objects > maxObjects || s.hasPart == (h.Kind == archive.KindPart) {
		return false, errors.New("the worker broke the protocol")
	}
	id := s.request.Part.ID
	switch h.Kind {
	case archive.KindPart:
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

// sealPart seals a part and, after the first, the markers that lead to it.
func (s *sealer) sealPart(id string, write func(*archive.Writer) error) error {
	m := &meter{check: func(int64) error { return spool.CheckRoom(s.box.Dir, spool.ForEvidence) }}
	if err := s.seal(archive.PartItem(id), m, write); err != nil {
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
			marker := spool.Object{Key: layout.Marker{Name: name, Job: job}.Key(), SHA256: sha256.New().Sum(nil)}
			if err := s.box.Seal(func(io.Writer) (spool.Object, error) { return marker, nil }); err != nil {
				return err
			}
		}
	}
	defer s.sealed()
	return s.box.Sync()
}

func (s *sealer) sealBulk(item archive.Item, write func(*archive.Writer) error) error {
	m := &meter{check: s.checkRoom}
	if err := s.seal(item, m, write); err != nil {
		return err
	}
	s.room -= m.size
	if item.Kind() != archive.KindCore {
		return nil
	}
	return s.box.Sync() // the worker may now delete the only other copy
}

func (s *sealer) seal(item archive.Item, m *meter, write func(*archive.Writer) error) error {
	return s.box.Seal(func(out io.Writer) (spool.Object, error) {
		digest := sha256.New()
		w := archive.NewWriter(io.MultiWriter(m, out, digest))
		err := write(w)
		if err == nil {
			err = w.Close()
		}
		object := spool.Object{Key: s.job().Key(item), Size: m.size, SHA256: digest.Sum(nil), NotBefore: s.bulkAt}
		if item.Kind() == archive.KindPart {
			object.NotBefore = s.evidenceAt
		}
		return object, err
	})
}

func (s *sealer) checkRoom(size int64) error {
	if size > s.room {
		return &settingError{"the job has used its share of the node's spool", "capture.node_limit"}
	}
	err := spool.CheckRoom(s.box.Dir, spool.ForBulk)
	if errors.Is(err, spool.ErrFull) {
		return &settingError{err.Error(), "spool"}
	}
	return err
}

// meter counts bytes, and fails when check does.
type meter struct {
	size  int64
	check func(size int64) error
}

func (m *meter) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	if err := m.check(m.size); err != nil {
		return 0, err
	}
	return len(p), nil
}
