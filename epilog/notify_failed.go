//go:build linux

package epilog

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/storage/meeting"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

const (
	// headStart is how long the other nodes leave the telling to the first, which has the script and its output.
	headStart = 4 * time.Second
	// lateTime is how long a verdict waits for a node that it cannot do without, which may be waiting for a core.
	lateTime = time.Minute
)

// failure is a failed job of which the site's command is to hear once, from whichever node.
type failure struct {
	*node
	end  ending
	job  journal.Job
	look lookReceiver
}

func (f *failure) tell() {
	ctx, cancel := context.WithTimeout(context.Background(), interimTimeout)
	defer cancel()
	found, mine, err := f.meet(ctx)
	if mine && found.JSON == nil {
		var judgeErr error
		found, judgeErr = f.judge(ctx, nil)
		err = errors.Join(err, judgeErr)
	}
	if err != nil {
		f.log.Warn("the verdict for notify.command may lack some evidence", "job", f.end.Job.ID, "error", err)
	}
	if !mine {
		return
	} else if found.JSON == nil {
		found.JSON = f.unexplained()
	}
	f.notify(meeting.Failed, f.end, jobName(f.end, f.job), found.JSON)
}

// meet reports whether this node is to tell, and returns the verdict if it has the other nodes' evidence.
func (f *failure) meet(ctx context.Context) (found judgement, mine bool, err error) {
	if f.end.nodeCount(f.job) == 1 {
		return found, true, nil
	}
	// Without the store, the first node tells, and so does one that alone knows of the failure.
	byRule := f.end.isFirst(f.job) || f.look.Unnoticed && !crashed(f.end.Job.StepStatus)
	place, err := f.meetingPlace(f.end)
	if err != nil {
		return found, byRule, err
	}
	refused, err := f.isRefused(ctx, place, false)
	if err == nil && !refused {
		defer func() { err = errors.Join(err, place.Leave(ctx, meeting.Ended)) }()
		err = place.Post(ctx, meeting.Ended, f.look.shared)
	}
	if err == nil {
		mine, err = f.claim(ctx, place)
	}
	switch {
	case err != nil:
		return found, byRule, err
	case refused:
		return found, mine, nil
	case mine:
		found, err = f.judgeAll(ctx, place)
		return found, true, err
	}
	// The node that tells removes the looks when it has read them.
	poll(ctx, lateTime+arrivalTime, func() bool {
		holds, err := place.Holds(ctx, meeting.Ended)
		return !holds || err != nil
	})
	return found, false, nil
}

func (f *failure) claim(ctx context.Context, place *meeting.Place) (bool, error) {
	turn := headStart + rand.N(spread(f.end.nodeCount(f.job)))
	if f.end.isFirst(f.job) {
		turn = 0
	} else if !f.look.Origin {
		turn += headStart
	}
	poll(ctx, turn, func() bool {
		taken, _ := place.IsClaimed(ctx, meeting.Failed) // Claim asks again
		return taken
	})
	return place.Claim(ctx, meeting.Failed, f.end.Time)
}

// judgeAll waits briefly for all nodes, since one on which nothing went wrong never comes, and longer if the verdict needs more.
func (f *failure) judgeAll(ctx context.Context, place *meeting.Place) (found judgement, err error) {
	var others []store.Object
	judged, patience := -1, time.Now().Add(headStart)
	poll(ctx, lateTime, func() bool {
		if others, _, err = place.Others(ctx, meeting.Ended, place.Start); err != nil {
			return true
		}
		all := len(others)+1 == f.end.nodeCount(f.job)
		if len(others) == judged || !all && time.Now().Before(patience) {
			return false
		}
		looks, readErr := place.Read(ctx, others)
		found, err = f.judge(ctx, looks)
		judged, err = len(others), errors.Join(readErr, err)
		return all || err != nil || !found.Provisional
	})
	others, _, listErr := place.Others(ctx, meeting.Ended, place.Start)
	return found, errors.Join(err, listErr, place.Remove(ctx, others))
}

func (f *failure) judge(ctx context.Context, others [][]byte) (judgement, error) {
	return runJudge(ctx, credential(f.end, f.job), hearing{Name: jobName(f.end, f.job), Parts: append(others, f.look.own)})
}

// unexplained stands in for the verdict if no worker gave one.
func (f *failure) unexplained() []byte {
	job := f.end.Job
	text, _ := json.Marshal(map[string]any{ // it has only strings and numbers
		"schema":  analysis.Schema,
		"job":     analysis.Job{ID: job.ID, Cluster: job.Cluster, User: job.User, UID: job.UID, Nodes: job.Nodes, MissingNodes: []string{}, End: f.end.Time},
		"verdict": map[string]any{"kind": kinds.Unknown, "summary": "its evidence could not be read", "provisional": true},
	})
	return text
}
