//go:build linux

package epilog

import (
	"log/slog"
	"sync"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/capture/spool/eviction"
)

// node is what every process that runs as root works with.
type node struct {
	cfg      *config.Config
	spool    spool.Spool
	log      *slog.Logger
	counters metrics.Counters
	// meetings are with the other nodes of a job that has ended. Nothing else waits for them.
	meetings sync.WaitGroup
}

func newNode(cfg *config.Config) *node {
	return &node{cfg: cfg, spool: spool.At(cfg.Spool), log: logging.New(cfg.LogFile, cfg.LogFormat)}
}

func (n *node) newEvictor() *eviction.Evictor {
	return &eviction.Evictor{Spool: n.spool, Limits: n.cfg.Retention, Log: n.log, Counters: &n.counters}
}

// publish brings the metrics file up to date, if there is one.
func (n *node) publish() {
	if n.cfg.MetricsFile == "" {
		return
	}
	lock, err := n.spool.Lock()
	if err == nil {
		defer lock.Close()
		err = n.counters.Publish(n.cfg.MetricsFile, n.gauges())
	}
	if err != nil {
		n.log.Warn("metrics not written", "error", err)
	}
}

func (n *node) gauges() map[metrics.Name]int64 {
	limit, _ := n.spool.Limit(n.cfg.Retention)
	boxes, _ := n.spool.Outboxes() // the spool could be locked, so it can be read
	var size, oldest int64
	for _, box := range boxes {
		size += int64(spool.SizeOf(box.Dir))
		if ended := box.Ended().Unix(); oldest == 0 || ended < oldest {
			oldest = ended
		}
	}
	return map[metrics.Name]int64{
		metrics.BacklogJobs: int64(len(boxes)), metrics.BacklogBytes: size, metrics.BacklogOldest: oldest,
		metrics.SpoolBytes: int64(n.spool.Used()), metrics.SpoolLimit: int64(limit), metrics.Updated: time.Now().Unix(),
	}
}
