//go:build linux

package epilog

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/storage/meeting"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

const (
	// arrivalTime is the longest that a node waits for the others' looks or parts.
	arrivalTime = 10 * time.Second
	// judgingTime is the longest that a node waits for another's verdict.
	judgingTime = 90 * time.Second
)

// examineStillness finds out whether the job is stuck, and if so stores its evidence and tells of it.
func (r *interim) examineStillness(ctx context.Context) error {
	if r.note.Told {
		return r.storeStuck(ctx)
	}
	look, err := r.gather(ctx, gather.LookOnly)
	if look == nil {
		return err
	}
	if r.nodeCount() == 1 {
		found, err := r.judge(ctx, [][]byte{look})
		if !found.Stuck {
			return err
		}
		return r.tellStuck(ctx, nil, found)
	}
	place, meetErr := r.post(ctx, look)
	found := judgement{}
	if place != nil && meetErr == nil && !r.note.Refused {
		found, meetErr = r.meet(ctx, place, look)
	}
	if place != nil && !found.Stuck && !errors.Is(meetErr, store.ErrUnavailable) {
		if r.note.Told, _ = place.IsClaimed(ctx, meeting.Stuck); r.note.Told { // the next look asks again
			return r.storeStuck(ctx)
		}
	}
	// Without the others, a node can still tell of a deadlock among its own ranks.
	if !found.Stuck && (meetErr != nil || r.note.Refused) {
		found, err = r.judge(ctx, [][]byte{look})
	}
	if found.Stuck {
		err = r.tellStuck(ctx, place, found)
	}
	return errors.Join(meetErr, err)
}

func (r *interim) interval() time.Duration { return time.Duration(r.cfg.Recorder.LookInterval) }

// since is the earliest time of another node's look that goes with this one. Their clocks and their loads differ.
func (r *interim) since() time.Time { return r.began.Add(-max(r.interval()/3, 5*time.Second)) }

// post stores the node's look, unless the store would keep it for good.
func (r *interim) post(ctx context.Context, look []byte) (*meeting.Place, error) {
	place, err := r.meetingPlace(r.note.Identity)
	if err != nil {
		return nil, err
	}
	if !r.note.Posted {
		refused, err := r.isRefused(ctx, place, r.note.Refused)
		if err != nil {
			return place, err
		}
		r.note.Refused, r.note.Posted = refused, !refused
		if err := r.saveNote(); err != nil || refused {
			return place, err
		}
	}
	return place, place.Post(ctx, meeting.Running, look)
}

// meet waits for another node's verdict, or else judges. It returns a verdict only in the second case.
func (r *interim) meet(ctx context.Context, place *meeting.Place, look []byte) (found judgement, err error) {
	since := r.since()
	// The first node has the script's output, so it gets a start. The others take turns at random.
	turn := time.Now()
	if !r.note.Identity.isFirst(r.job) {
		turn = turn.Add(2*time.Second + rand.N(spread(r.nodeCount())))
	}
	var done bool
	poll(ctx, judgingTime, func() bool {
		var atWork bool
		if atWork, done, err = place.Judge(ctx, since); atWork {
			done, err = place.IsClaimed(ctx, meeting.Stuck)
		}
		return done || err != nil || !atWork && !time.Now().Before(turn)
	})
	if done || err != nil {
		return found, err
	} else if err := place.BeginJudging(ctx); err != nil {
		return found, err
	}
	// A node whose ranks all move sends no look, so not all may come.
	patience := min(arrivalTime, max(r.interval()/2, 2*time.Second))
	for judged := -1; !found.Stuck; patience = 0 {
		var others []store.Object
		var fresh int
		poll(ctx, patience, func() bool {
			others, fresh, err = place.Others(ctx, meeting.Running, since)
			return err != nil || fresh+1 == r.nodeCount()
		})
		// A node that posted while this one judged is waiting for the verdict too.
		if err != nil || fresh <= judged {
			return found, errors.Join(err, place.EndJudging(ctx))
		}
		looks, readErr := place.Read(ctx, others)
		if found, err = r.judge(ctx, append(looks, look)); !found.Stuck && errors.Join(readErr, err) != nil {
			return found, errors.Join(readErr, err, place.EndJudging(ctx))
		}
		judged, found.nodes = fresh, fresh+1
	}
	return found, nil
}

func (r *interim) judge(ctx context.Context, looks [][]byte) (judgement, error) {
	return runJudge(ctx, r.user(), hearing{
		Name: jobName(r.note.Identity, r.job), Node: r.note.Identity.Node, Parts: looks, Ignore: r.cfg.Capture.Ignore,
		Since: r.since(), Interval: r.interval(),
	})
}

// storeStuck stores the node's evidence once. If that fails, the next look tries again.
func (r *interim) storeStuck(ctx context.Context) (err error) {
	if before := len(r.note.Parts); !r.note.Stuck {
		_, err = r.gather(ctx, gather.Stuck)
		r.note.Stuck = len(r.note.Parts) > before
	}
	return errors.Join(err, r.saveNote())
}

// tellStuck stores the evidence and then tells, unless another node does. A job on one node has no place.
func (r *interim) tellStuck(ctx context.Context, place *meeting.Place, found judgement) (err error) {
	mine := true
	if place != nil {
		mine, err = place.Claim(ctx, meeting.Stuck, r.began)
	}
	// While the store is down, all nodes can agree only on the first.
	if err != nil {
		mine, place = r.note.Identity.isFirst(r.job), nil
	}
	r.note.Told = mine || err == nil
	if err = errors.Join(err, r.storeStuck(ctx)); !mine {
		return err
	}
	// The line names a command, which should then have the whole answer. A node that had
	// given up waiting for this one stores its part at its next look.
	patience := arrivalTime
	if r.note.Identity.HetLeader == 0 { // each component has a folder of its own
		patience += min(r.interval(), interimTimeout/2)
	}
	poll(ctx, patience, func() bool { return place == nil || r.countParts(ctx, place) >= found.nodes })
	if r.hasEnded() {
		return err
	}
	r.log.Warn("the job is stuck", "job", r.note.Identity.Job.ID)
	name := jobName(r.note.Identity, r.job)
	if r.cfg.Capture.Notice {
		err = errors.Join(err, runAnnouncer(ctx, r.user(), announcement{Line: found.line(name), PIDs: outputHolders(r.job, found)}))
	}
	r.notify(meeting.Stuck, r.note.Identity, name, found.JSON)
	return errors.Join(err, r.saveNote())
}

// countParts returns how many nodes have stored a part since this look.
func (r *interim) countParts(ctx context.Context, place *meeting.Place) int {
	listed, _ := place.Store.List(ctx, place.Job.Prefix()+archive.KindPart+"/") // it is asked again
	return len(lists.Where(listed, func(o store.Object) bool {
		_, item, _ := storekey.ParseKey(o.Key)
		span, ok := storekey.ParsePartID(item.Name())
		return ok && span.End.After(r.since())
	}))
}
