//go:build linux

// Package recorder is the process that follows one job on one node and keeps
// the last stack of each of its threads. It runs as root, so it parses only what
// the kernel wrote, and copies the job's own bytes into the recording unread.
package recorder

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/capture/holder"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/dirwatch"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
	"github.com/jobcrash/jobcrash/internal/linux/ledger"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
)

const (
	// idleLimit ends a recorder whose epilog never comes. A later step starts
	// another, which continues the recording.
	idleLimit = 10 * time.Minute
	// longestSleep is how soon a recorder notices that its directory is gone, or that it is switched off.
	longestSleep = 30 * time.Second
	// batchTimeout is how long the rings may take to deliver anything.
	batchTimeout = 2 * time.Second
)

// recorder is used by one goroutine, which talks to the inspector through channels.
type recorder struct {
	control.Settings
	*tracker
	scope
	lookSchedule
	hardwareWatch
	dir          os.FileInfo
	session      *perf.Session
	refusal      error // why there is no session
	lastBusy     time.Time
	lastOffCheck time.Time
}

// Run is the recorder that control.Start starts. It returns when the job has
// ended, and leaves closing the events to the end of the process.
func Run(settings string) error {
	r := &recorder{lastBusy: time.Now()}
	if err := json.Unmarshal([]byte(settings), &r.Settings); err != nil {
		return errors.New("only the plugin starts a recorder")
	}
	err := r.run()
	if err != nil {
		logging.New(r.LogFile, r.LogFormat).Error("recorder failed", "job", r.Job, "error", err)
	}
	return err
}

func (r *recorder) run() (err error) {
	if err := detach(r.Job, r.Step); err != nil {
		return err
	}
	if r.dir, err = os.Stat(r.Dir); err != nil {
		return err
	}
	if err := control.Lock(r.Dir); err != nil {
		return fmt.Errorf("lock the job's directory: %w", err)
	}
	r.session, r.refusal = r.openSession() // first, since most of its work goes on in the background
	store, err := openStore(r.Settings)
	if err != nil {
		return err
	}
	r.tracker = newTracker(r.UID, store)
	r.python.session = r.session
	r.startLooks()
	r.watchHardware()
	callers := make(chan control.Caller)
	go control.Serve(control.ListenerDescriptor, callers)
	r.serve(callers)
	r.session.Close()
	r.stopWatcher()
	return control.RemoveGroup(r.Dir)
}

func (r *recorder) openSession() (*perf.Session, error) {
	account, err := ledger.Open(filepath.Dir(r.Dir), ledger.Rings, r.Job, r.RingLimit)
	if err != nil {
		return nil, err
	}
	cpus, err := cgroup.OnlineCPUs()
	if err != nil {
		return nil, err
	}
	session, err := perf.Open(account, len(cpus))
	if err == nil && r.AllCPUs {
		go session.Prepare(cpus)
	}
	return session, err
}

func (r *recorder) serve(callers <-chan control.Caller) {
	var ready <-chan struct{}
	if r.session != nil {
		ready = r.session.Ready
	}
	alarm := time.NewTimer(longestSleep)
	for {
		select {
		case <-ready:
			r.consume()
		case found := <-r.inspector.results:
			r.applyInspection(found)
		case finding, open := <-r.findings:
			r.applyFinding(finding, open)
		case done := <-r.rounds:
			r.applyRound(done)
		case <-r.staged:
			r.busy = false
		case apply := <-r.news:
			apply()
		case caller, open := <-callers:
			if !open {
				return
			}
			if caller.Stop {
				caller.Answer(r.finish())
				return
			}
			r.register(caller)
		case <-alarm.C:
			if now, err := os.Stat(r.Dir); err != nil || !os.SameFile(now, r.dir) {
				r.closeFiles(holder.Order{Action: holder.End}) // no epilog can reach it any more
				return
			}
			if time.Since(r.lastBusy) > idleLimit && !r.isNeededOutside() {
				_ = r.finish() // if this fails, the summary says that the recorder died
				r.stopOrphans()
				return
			}
			if r.session != nil {
				r.session.Flush()
			}
		}
		if r.switchedOff() {
			r.takeBackAll(journal.NoCore{}) // nobody will count or remove the cores
			_ = r.finish()                  // the epilog discards the recording
			holder.Stop(r.Dir)
			return
		}
		if len(r.processes) > 0 {
			r.lastBusy = time.Now()
		}
		r.store.publish()
		alarm.Reset(min(r.inspectDue(), r.lookDue(), r.releaseFiles()))
	}
}

// stopOrphans bounds what is left running on a node whose epilog never comes.
func (r *recorder) stopOrphans() {
	dirs, _ := spool.At(filepath.Dir(r.Dir)).JobDirs() // the next idle recorder tries again
	holder.StopOrphans(dirs, control.IsRunning)
}

// isNeededOutside reports whether a later step could start a recorder only inside the job's namespaces.
func (r *recorder) isNeededOutside() bool { return r.Extern != 0 && syscall.Kill(r.Extern, 0) == nil }

func (r *recorder) applyFinding(f dirwatch.Finding, watching bool) {
	switch {
	case !watching:
		r.loseWatcher()
	case f.Risk != "":
		r.learnRisk(f.Dir, f.Risk)
	default:
		r.catchUp() // if the kernel wrote the file, the crash must be known first
		r.learnFiles(f.Names, f.Changed)
	}
}

// switchedOff looks for the file that turns jobcrash off, once a second at most.
func (r *recorder) switchedOff() bool {
	if time.Since(r.lastOffCheck) < time.Second {
		return false
	}
	r.lastOffCheck = time.Now()
	return config.IsOff(r.Config)
}

// register follows a task, unless its step has given up and released it.
func (r *recorder) register(task control.Caller) {
	r.lastBusy = time.Now()
	err := task.Translate()
	if err == nil {
		err = r.prepare(task)
	}
	if held := perf.Now(); task.Answer(err) && err == nil {
		r.follow(task.Request, held)
	}
	r.startHolder(r.Dir, r.UID, task.Request)
}

func (r *recorder) prepare(task control.Caller) error {
	err := r.refusal
	if err == nil {
		err = r.cover(r.session, r.Dir, task)
	}
	if errors.Is(err, ledger.ErrSpent) {
		return control.ErrNoRings
	} else if err != nil {
		return fmt.Errorf("perf events were refused: %w", err)
	}
	// Records of the last process that had this pid may still be in the rings, and must be applied first.
	if r.processes[task.PID] != nil {
		r.catchUp()
	}
	return nil
}

func (r *recorder) consume() {
	batch := r.session.Take()
	r.applyInspections()
	r.store.ringFull = r.store.ringFull || batch.EndingsFull
	r.store.handledLost += batch.HandledLost
	if batch.TreeFull {
		r.recheckAll()
	}
	if r.noOutput = r.session.NoOutput(); r.noOutput == nil {
		r.readWrites(r.session)
	}
	for data := batch.Records; len(data) > 0; {
		record, rest, err := r.session.Parse(data)
		if data = rest; err != nil {
			record = perf.Record{Kind: perf.Lost, Count: 1}
		}
		r.applyWrites(record.Time)
		r.apply(&record)
	}
	r.applyWrites(batch.Until)
	r.advance(batch.Until)
	r.sendOrders()
	r.session.Expect(r.load())
}

// catchUp applies every record that has been written. It gives up when no batch comes.
func (r *recorder) catchUp() {
	if r.session == nil {
		return
	}
	now := perf.Now()
	for r.session.Flush(); r.applied < now; r.consume() {
		select {
		case <-r.session.Ready:
		case <-time.After(batchTimeout):
			r.store.stalled = true
			return
		}
	}
}

func (r *recorder) finish() error {
	r.catchUp()
	r.awaitDying()
	r.noteKernelEvents()
	r.noteHiders()
	r.advance(math.MaxInt64)
	for _, p := range r.processes {
		r.retire(p, 0)
	}
	r.closeFiles()
	defer control.Refuse(control.ListenerDescriptor)
	return r.store.close()
}
