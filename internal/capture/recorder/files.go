//go:build linux

package recorder

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/capture/holder"
	"github.com/jobcrash/jobcrash/internal/capture/mapped"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/asuser"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// releaseDelay is how long the holder keeps a file that no process needs any more.
const releaseDelay = int64(time.Second)

// heldFiles tells the holder which files the job's processes have mapped, and which of those are evidence.
type heldFiles struct {
	holder     *holder.Client // nil until the first task
	orders     []pendingOrder // of the present batch of records
	held       map[mapped.Key]holder.Action
	mounts     []procfs.Mount  // from before the job
	devices    map[uint64]bool // whether each that has been seen is among mounts
	releaseDue int64           // or 0
	hasCores   bool
}

type pendingOrder struct {
	holder.Order
	owner *imageFate
}

// imageFate outlasts an exec, and says whether the files of one program of a process are still wanted.
type imageFate struct{ ended, kept bool }

func newHeldFiles() heldFiles {
	return heldFiles{held: map[mapped.Key]holder.Action{}, mounts: procfs.OwnMounts(), devices: map[uint64]bool{}}
}

func (t *tracker) startHolder(dir string, uid uint32, task control.Request) {
	if t.files.holder == nil {
		user := asuser.User{UID: int(uid), GID: int(task.GID), Groups: lists.Map(task.Groups, func(g uint32) int { return int(g) })}
		t.files.holder = holder.Start(dir, user)
	}
}

// isConstant reports whether a mapping's key will always stand for the same file. The user's may be
// overwritten, and the image of a later container gets the device number of an earlier one.
func (f *heldFiles) isConstant(m procstate.Mapping) bool {
	if !mapped.IsInstalled(m.Path) {
		return false
	}
	before, known := f.devices[m.Device]
	if !known {
		before = procfs.HasDevice(f.mounts, m.Device)
		f.devices[m.Device] = before
	}
	return before
}

// holdFile follows a new mapping.
func (t *tracker) holdFile(p *process, m procstate.Mapping, r *perf.Record) {
	key := mapped.KeyOf(m)
	if _, held := t.files.held[key]; t.files.holder == nil || m.Inode == 0 || held && t.files.isConstant(m) {
		return
	}
	if p.fate == nil {
		p.fate = new(imageFate)
	}
	const ancestors = 3
	t.files.orders = append(t.files.orders, pendingOrder{holder.Order{Action: holder.Hold, Use: mapped.Use{
		Key: key, Generation: r.Generation, Time: t.wallClock(r.Time), Program: m.Path == p.Executable,
		PIDs: slices.Concat([]int{p.PID}, p.Ancestors[:min(len(p.Ancestors), ancestors)]),
	}}, p.fate})
}

// leaveFiles is called when a process ends or executes another program.
func (t *tracker) leaveFiles(p *process, kept bool) {
	if t.files.holder == nil {
		return
	}
	if p.fate != nil {
		*p.fate = imageFate{ended: !p.sharedMappings, kept: kept} // a child may go on with them
	}
	if t.files.releaseDue == 0 {
		t.files.releaseDue = perf.Now() + releaseDelay
	}
	action := holder.Keep
	if p.Status == nil || *p.Status != 0 {
		action = holder.KeepFailed
	}
	for _, m := range p.Mappings {
		if key := mapped.KeyOf(m); kept && m.Inode != 0 && (t.files.held[key] < action || !t.files.isConstant(m)) {
			t.files.orders = append(t.files.orders, pendingOrder{Order: holder.Order{Action: action, Use: mapped.Use{Key: key, Time: p.End}}})
		}
	}
}

// sendOrders leaves out the files of the many commands that have come and gone within one batch.
func (t *tracker) sendOrders() {
	var orders []holder.Order
	looked := map[mapped.Key]*imageFate{}
	for _, o := range t.files.orders {
		// While one process has a file mapped, its inode cannot stand for another.
		if first := looked[o.Key]; o.Action == holder.Hold && (o.owner.ended && !o.owner.kept || first != nil && !first.ended) {
			continue
		} else if o.Action == holder.Hold {
			looked[o.Key] = o.owner
		}
		orders, t.files.held[o.Key] = append(orders, o.Order), max(t.files.held[o.Key], o.Action)
	}
	if t.files.orders = t.files.orders[:0]; len(orders) > 0 {
		t.files.holder.Send(orders)
	}
}

// releaseFiles lets go of what no living process has mapped, and returns the time until it is next due.
func (t *tracker) releaseFiles() time.Duration {
	if t.files.releaseDue == 0 {
		return longestSleep
	} else if left := t.files.releaseDue - perf.Now(); left > 0 && len(t.processes) > 0 { // with none, an epilog may be next
		return time.Duration(left)
	}
	t.files.releaseDue = 0
	t.reviewCores()
	inUse := map[mapped.Key]bool{}
	for _, p := range t.processes {
		for _, m := range p.Mappings {
			inUse[mapped.KeyOf(m)] = true
		}
	}
	var orders []holder.Order
	for key := range t.files.held {
		if !inUse[key] {
			orders = append(orders, holder.Order{Action: holder.Release, Use: mapped.Use{Key: key}})
			delete(t.files.held, key)
		}
	}
	if len(orders) > 0 {
		t.files.holder.Send(orders)
	}
	return longestSleep
}

func (t *tracker) closeFiles(last ...holder.Order) {
	if t.files.holder != nil {
		t.sendOrders()
		t.reviewCores()
		t.files.holder.Send(last)
		t.files.holder.Close()
		t.files.holder = nil
	}
}
