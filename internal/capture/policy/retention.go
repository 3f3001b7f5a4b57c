package policy

import (
	"fmt"
	"time"

	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// Class is how much an ended process is worth keeping. Recordings store these numbers.
type Class int

const (
	classBrief      Class = iota // a short command that failed or was killed
	classLaterFault              // a crash, after the first ones, of a process that is not key
	classBystander               // a longer command that failed, which may be a rank that does not look like one
	classFinished                // a key process that exited 0
	classFailed                  // a key process that did not, or a victim of the OOM killer
	classFirstFault
	// ClassRunning marks a process that is written while it lives, and so counts in no quota.
	ClassRunning
)

// quotas keep any one kind of process from taking all the room.
var quotas = [ClassRunning]int{
	classBrief: 64, classLaterFault: 64, classBystander: 1024, classFinished: 2048, classFailed: 4096, classFirstFault: 64,
}

const brief = time.Second

// Retention chooses the ended processes that a source keeps. T is how the source refers to one.
type Retention[T any] struct {
	Drop      func(T) // is called for each process that is evicted
	kept      [ClassRunning][]T
	overQuota int
}

// Classify returns the class of a process that is no longer followed, and whether to keep it.
func (r *Retention[T]) Classify(p *Tracked) (c Class, keep bool) {
	if p.parent != nil && (p.sawError || p.ExitedWithError()) {
		p.parent.sawError = p.parent.sawError || shell.Is(p.parent.Executable)
	}
	switch key := p.IsKey(); {
	case p.Crashed() && len(r.kept[classFirstFault]) < quotas[classFirstFault]:
		return classFirstFault, true
	case p.OOMKilled || key && (p.failed() || p.Status == nil):
		return classFailed, true
	case key && !p.endSkipped:
		return classFinished, true
	case p.Crashed():
		return classLaterFault, true
	case p.End.Sub(p.Start) >= brief:
		return classBystander, p.failed() || p.sawError
	}
	return classBrief, p.failed() || p.sawError
}

// Add keeps a process, and evicts the oldest of its class if that is full.
// A process that an earlier recorder left running counts as failed.
func (r *Retention[T]) Add(process T, c Class) {
	if c < 0 || c >= ClassRunning {
		c = classFailed
	}
	if r.kept[c] = append(r.kept[c], process); len(r.kept[c]) > quotas[c] {
		r.evict(c)
		r.overQuota++
	}
}

// Shrink evicts the oldest process of the lowest class, and reports whether there was one.
// It spares first crashes and failed key processes: the earlier failure is more likely the cause.
func (r *Retention[T]) Shrink() bool {
	for c := range classFailed {
		if len(r.kept[c]) > 0 {
			r.evict(c)
			return true
		}
	}
	return false
}

func (r *Retention[T]) evict(c Class) {
	r.Drop(r.kept[c][0])
	clear(r.kept[c][:1]) // so that its memory can be freed
	r.kept[c] = r.kept[c][1:]
}

// Gap says how many processes the quotas have evicted. It is "" if there are none.
func (r *Retention[T]) Gap() string {
	if r.overQuota == 0 {
		return ""
	}
	return fmt.Sprintf("%d earlier processes were dropped for later ones that ended in the same way", r.overQuota)
}
