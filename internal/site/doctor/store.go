package doctor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/storage/meeting"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

func checkStore(ctx context.Context, n *node) Result {
	if !n.root || n.role != Compute {
		return checkReading(ctx, n)
	}
	s, err := store.Open(n.config)
	if err != nil {
		return say(Fail, "%v", err).fix("correct store and the keys under [s3] in %s", n.configPath)
	}
	if n.cluster() == "" {
		return say(Skip, "needs Slurm's ClusterName")
	}
	// A node may neither read nor delete there, so it overwrites one key of its own.
	key := n.cluster() + "/doctor/" + storekey.Clean(n.host)
	body := fmt.Appendf(nil, "Written by jobcrash doctor at %s. It is safe to delete.\n", time.Now().UTC().Format(time.RFC3339))
	if err := s.Put(ctx, key, bytes.NewReader(body), int64(len(body)), sha256.Sum256(body)); err != nil {
		return storeFailure(err, "put")
	}
	listed, err := s.List(ctx, key)
	if err == nil && !slices.ContainsFunc(listed, func(o store.Object) bool { return o.Key == key }) {
		err = fmt.Errorf("%s was accepted, but is not listed", key)
	}
	if err != nil {
		return storeFailure(err, "list")
	}
	if err := tryLook(ctx, s, n); err != nil {
		return say(Warn, "nodes cannot compare their ranks, so a deadlock across nodes is found only when its job ends: %v", err).
			fix("let this node's keys get and delete objects under %s/%s/, as policies/node.json does", n.cluster(), storekey.LooksFolder)
	}
	return say(Pass, "wrote and listed %s in %s", key, n.config.Store)
}

// tryLook does with a look what nodes do, under a job id that Slurm never gives.
func tryLook(ctx context.Context, s store.Store, n *node) error {
	place := meeting.Place{Store: s, Job: storekey.Job{Cluster: n.cluster()}, Node: storekey.Clean(n.host)}
	return place.Try(ctx)
}

// checkReading opens the store as the reading verbs do, which may be through the gateway.
func checkReading(ctx context.Context, n *node) Result {
	c, err := n.catalog()
	if err != nil {
		return say(Fail, "%v", err).fix("correct store and the keys under [s3] or [gateway] in %s; users without keys need a gateway", n.configPath)
	}
	switch _, err := c.Store.Folders(ctx, ""); {
	case err == nil:
		return say(Pass, "listed %s; root on a compute node also tries a write", cmp.Or(n.config.Gateway.URL, n.config.Store))
	case n.config.Gateway.URL != "":
		return say(Fail, "%v", err).fix("check gateway.url and gateway.ca_file, that jobcrash-serve.service runs there, and that munged runs here")
	default:
		return storeFailure(err, "list")
	}
}

func storeFailure(err error, right string) Result {
	if errors.Is(err, store.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
		return say(Fail, "%v", err).fix("check s3.endpoint, the server and the way to it; meanwhile failed jobs wait in the spool")
	}
	return say(Fail, "%v", err).fix("check that the store exists, and that this node's keys or user may %s in it", right)
}
