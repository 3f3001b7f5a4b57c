//go:build linux

package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/tracer"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
)

// endTimeout is how long processes get to end after the command: Hydra's mpiexec
// exits before its ranks are killed.
const endTimeout = 2 * time.Second

// frontLag is how much later than the command the front may act on a signal that was sent to both.
const frontLag = 2 * time.Second

// follower is the process that traces the command and writes what it saw. It has left the front's
// session and process tree, so that it outlives a launcher's kill of the rank's process group.
type follower struct {
	order
	tracer.Tracer
	front    *link
	rank     *archive.Rank
	start    time.Time
	outputs  [2]string        // the command's standard output and error, where they are files
	earlier  map[string]int64 // how much they held before
	ending   *archive.Ending
	folder   rundir.Folder
	presence *rundir.Presence // of a rank
	join     func(context.Context, rundir.Folder, string) error
	cores    cores
	memory   stepMemory
}

// Follow is the follower. join turns the folder of a command that is no rank into one file.
func Follow(join func(context.Context, rundir.Folder, string) error) error {
	const socket = 3
	procfs.CloseInherited(socket) // a launcher learns of a rank's death from its PMI socket
	// Slurm can send a signal to every process of a step.
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if s != syscall.SIGCHLD && s != syscall.SIGURG {
			signal.Ignore(s)
		}
	}
	setAction(syscall.SIGCHLD, new(action)) // each stop would otherwise run Go's handler
	f := &follower{front: newLink(os.NewFile(socket, "front")), start: time.Now(), join: join}
	if err := f.front.Decode(&f.order); err != nil {
		return err
	}
	f.rank, f.Ending = f.Rank(), f.takeCore
	var err error
	tracer.OnOwnThread(func() { err = f.follow() })
	if err != nil {
		return f.front.Encode(report{Problem: err.Error()})
	}
	if f.Root == nil {
		f.leave()
		// The command could not be executed, or a signal ended it first. Without a report, the tracer would pass for killed.
		_ = f.front.Encode(report{}) // the front may have gone
		return nil
	}
	r := f.conclude(f.ending != nil && f.ending.Reason == archive.EndingTimeout || f.Root.Status != nil && *f.Root.Status != 0)
	_ = f.front.Encode(r) // it may have been killed
	if f.presence != nil && r.Saved == "" && r.Problem == "" && f.Ranks && f.presence.AwaitOthers() {
		f.conclude(true)
	}
	return nil
}

func (f *follower) follow() (err error) {
	if err := f.Follow(f.PID, f.Child); err != nil {
		return err
	}
	if f.rank != nil {
		f.folder = rundir.Folder(f.Output)
		if f.presence, err = f.folder.Enter(f.label()); err != nil {
			return err
		}
	}
	f.noteOutputs()
	f.memory = findStepMemory()
	if err := f.front.Encode(report{}); err != nil {
		return err
	}
	defer f.Leave()
	if err := f.front.Decode(&f.Config); err != nil {
		return err
	}
	notices := make(chan notice, 64) // the last ones may find no reader
	go func() {
		for n := (notice{}); f.front.Decode(&n) == nil; n = (notice{}) {
			notices <- n
		}
		close(notices)
		// With the front gone, the launcher may return and a reader come at any moment.
		if f.presence != nil {
			f.presence.Hold()
		}
	}()
	for open := notices; ; {
		// Only the front can learn how a command ends that is no longer traced.
		n, told := tracer.Until(&f.Tracer, func() bool { return f.Ended || open == nil && f.RootIsUntraced() }, open)
		if !told {
			break
		}
		if n.Status != nil {
			f.EndUntracedRoot(uint32(*n.Status))
		} else if n.Ending == nil {
			open = nil
		} else if f.ending = cmp.Or(f.ending, n.Ending); n.Ending.Reason == archive.EndingTimeout {
			f.Watch()
			f.Freeze()
			_ = f.front.Encode(report{Frozen: true}) // it may have been killed
		}
	}
	if f.Root != nil {
		tracer.Until(&f.Tracer, func() bool { return !f.HasJobLeft() }, time.After(endTimeout))
		if f.Root.Status != nil && *f.Root.Status != 0 {
			f.Freeze()
			f.awaitInterruption(notices)
		}
	}
	if f.ending != nil && f.ending.Reason == archive.EndingTimeout {
		f.Kill()
	}
	return nil
}

// awaitInterruption learns whether the signal that has ended the command went to the front too, as Ctrl-C does.
func (f *follower) awaitInterruption(notices <-chan notice) {
	if !f.ToldToEnd || f.rank != nil { // a rank's front tells of none
		return
	}
	for limit := time.After(frontLag); f.ending == nil; {
		select {
		case n, open := <-notices:
			if !open {
				return
			} else if n.Ending != nil && n.Ending.Reason == archive.EndingInterrupted {
				f.ending = n.Ending
			}
		case <-limit:
			return
		}
	}
}

func (f *follower) leave() {
	if f.presence != nil {
		f.presence.Leave()
	}
	for _, claim := range f.cores.claims {
		f.folder.Release(claim)
	}
}

// conclude writes the part, if the run is known to have failed or its stacks show that it did.
func (f *follower) conclude(failed bool) (r report) {
	defer f.leave()
	r.Origin, r.Elsewhere = len(f.cores.entries) > 0, f.Elsewhere
	if !failed && !f.Ranks && !f.Errors && !r.Origin {
		return r
	}
	if f.presence != nil {
		_ = f.presence.Renew() // a rank that had left comes back; without it, a reader may come too early
		go f.presence.Hold()
	}
	request := f.request(failed || r.Origin)
	sink := &gather.ItemSink{Put: f.put}
	err := gather.Traced(request, f.Processes, f.Modules, f.cores.files, sink)
	if len(sink.Items) > 0 && f.folder != "" {
		if f.Upload {
			uploadErr := upload(context.Background(), f.Config, &request.Part, f.folder, sink.Items)
			if err = errors.Join(err, uploadErr); uploadErr == nil {
				r.Uploaded = f.JobID
			}
		}
		var joinErr error
		if f.rank == nil {
			joinErr = f.join(context.Background(), f.folder, f.Output)
		}
		if err = errors.Join(err, joinErr); joinErr == nil {
			r.Saved = f.Output
		}
	}
	if err != nil {
		r.Problem = fmt.Sprintf("the failure was not kept in full: %v", err)
	}
	return r
}
