//go:build linux

package epilog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/meeting"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

func (n *node) meetingPlace(e ending) (*meeting.Place, error) {
	s, err := store.Open(n.cfg)
	if err != nil {
		return nil, err
	}
	return &meeting.Place{
		Store: s, Job: storekey.Job{Cluster: storekey.Clean(e.Job.Cluster), UID: e.Job.UID, ID: cmp.Or(e.HetLeader, e.Job.ID)},
		// Two components of a heterogeneous job may share a node.
		Node: fmt.Sprintf("%s.%d", storekey.Clean(e.Node), e.Job.ID), Start: e.Start,
	}, nil
}

// isRefused reports whether the bucket has a node policy from before there were looks.
func (n *node) isRefused(ctx context.Context, place *meeting.Place, logged bool) (bool, error) {
	if !strings.HasPrefix(n.cfg.Store, "s3:") {
		return false, nil
	}
	err := place.Check(ctx)
	if !errors.Is(err, store.ErrDenied) {
		return false, err
	}
	if !logged {
		n.log.Warn("the job's nodes cannot compare their ranks, so each judges only its own; "+
			"let the nodes get and delete objects under CLUSTER/looks/, as policies/node.json does", "job", place.Job.ID, "error", err)
	}
	return true, nil
}

// leaveMeeting removes from the store what the node put there while the job ran.
func (n *node) leaveMeeting(note interimNote) {
	if !note.Posted {
		return
	}
	place, err := n.meetingPlace(note.Identity)
	if err == nil {
		err = place.Leave(context.Background(), meeting.Running)
	}
	if err != nil {
		n.log.Warn("the node's look stays in the store until prune runs", "job", note.Identity.Job.ID, "error", err)
	}
}

// jobName returns what the job's owner calls it.
func jobName(e ending, job journal.Job) string {
	if alias := lists.Find(job.Steps, func(s journal.Step) bool { return s.Alias != "" }).Alias; alias != "" {
		return alias
	}
	return slurm.JobName{Base: cmp.Or(e.HetLeader, e.Job.ID)}.String()
}

// spread is the time over which a job's nodes draw their turns, so that few have the same.
func spread(nodes int) time.Duration {
	return min(time.Duration(cmp.Or(nodes, 20))*50*time.Millisecond, 20*time.Second)
}

// poll calls done at once, and then ever less often, until it is true or the time is up.
func poll(ctx context.Context, limit time.Duration, done func() bool) {
	deadline := time.Now().Add(limit)
	for pause := 100 * time.Millisecond; !done() && time.Now().Before(deadline); pause = min(pause*3/2, 4*time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

// maxOwnLook bounds a node's whole evidence, compressed.
const maxOwnLook = 32 << 20

// lookReceiver keeps a worker's gather.Look, as archives that root never opens.
type lookReceiver struct {
	shared, own []byte
	gather.Standing
}

func (l *lookReceiver) receive(h header, body io.Reader) (err error) {
	switch h.Kind {
	case kindOwnLook:
		l.own, err = io.ReadAll(io.LimitReader(body, maxOwnLook))
	case kindLook:
		l.shared, err = io.ReadAll(io.LimitReader(body, meeting.MaxLook))
		l.Standing = h.Standing
	}
	return err
}
