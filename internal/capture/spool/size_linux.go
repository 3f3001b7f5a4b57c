package spool

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// Limit returns how much this host may keep in the spool, and the key that says so.
func (s Spool) Limit(r config.Retention) (size config.Size, key string) {
	var fs unix.Statfs_t
	var node unix.Sysinfo_t
	if unix.Statfs(s.dir, &fs) == nil && (fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC) && unix.Sysinfo(&node) == nil {
		// What lies there is taken from the next job's memory.
		if share := config.Size(node.Totalram*uint64(node.Unit)/100) * config.Size(r.SpoolMemoryPercent); share < r.SpoolSize {
			return share, "retention.spool_memory_percent"
		}
	}
	return r.SpoolSize, "retention.spool_size"
}

// Used returns how much this host keeps in the spool.
func (s Spool) Used() (size config.Size) {
	for _, kind := range []string{jobKind, outboxKind} {
		dirs, _ := s.list(kind) // what cannot be listed cannot be written either
		for _, dir := range dirs {
			size += SizeOf(dir)
		}
	}
	return size
}

// SizeOf adds up the files below dir, which may come and go meanwhile.
func SizeOf(dir string) (size config.Size) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				size += config.Size(info.Size())
			}
		}
		return nil
	})
	return size
}

// Fit lowers a job's limits to what the spool can give it, when other jobs have taken
// that much. Piped cores are there twice while they are sealed, and a recording can
// reach twice its limit.
func (s Spool) Fit(cfg *config.Config, taken config.Size) {
	limit, key := s.Limit(cfg.Retention)
	if share := min(limit/2, max(limit-taken, 0)); share < cfg.Capture.NodeLimit {
		cfg.Capture.NodeLimit, cfg.Capture.NodeLimitKey = share, key
	}
	cfg.Recorder.SpoolLimit = min(cfg.Recorder.SpoolLimit, limit/8)
}
