//go:build linux

package run

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/run/early"
)

// order is the front's first message. The configuration follows it, since that is slow to encode and
// decode and the command need not wait for both. Each later message is a notice.
type order struct {
	Options
	PID, Child int // the front, and its child that is to become the command
}

// notice says why the command is ending, or how it has ended.
type notice struct {
	Ending *archive.Ending
	Status *syscall.WaitStatus
}

// report is what the follower sends: an empty one when it has attached, and a full one last.
type report struct {
	// Frozen marks the answer to a time-out: the stacks are taken.
	Frozen bool
	// Saved is the archive or folder that has the failure, or "".
	Saved string
	// Origin says that a process here brought about its own end.
	Origin bool
	// Uploaded is the id under which the store has it, or 0.
	Uploaded uint32
	// Elsewhere says that ranks were started out of the follower's reach.
	Elsewhere bool
	Problem   string
}

// link is an end of the socket between the front and the follower.
type link struct {
	*os.File
	*json.Encoder
	*json.Decoder
}

func newLink(f *os.File) *link { return &link{f, json.NewEncoder(f), json.NewDecoder(f)} }

// tell reports whether there is a follower, and it was sent the reason for which the command is ending.
func (l *link) tell(reason string) bool {
	return l != nil && l.Encode(notice{Ending: &archive.Ending{Reason: reason, Time: time.Now()}}) == nil
}

// attach returns once the follower traces a child that has not yet executed the command.
func (f *Front) attach(child int) (*link, error) {
	follower, err := early.Start()
	if err != nil {
		return nil, err
	}
	l := newLink(os.NewFile(uintptr(follower.Socket), "follower"))
	var attached report
	if err = f.untraceable; err == nil {
		err = errors.Join(l.Encode(order{f.Options, os.Getpid(), child}), l.Encode(f.Config), l.Decode(&attached))
	}
	if wait(follower.Shell); attached.Problem != "" {
		err = errors.New(attached.Problem)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}
