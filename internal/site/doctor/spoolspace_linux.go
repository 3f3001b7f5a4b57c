package doctor

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

func checkSpoolSpace(_ context.Context, n *node) Result {
	dir := nearestExisting(n.config.Spool)
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return say(Skip, "needs the spool: %v", err)
	}
	free := config.Size(fs.Bavail * uint64(fs.Bsize))
	const remedy = "free some space, run jobcrash upload, or set spool to a larger file system"
	switch {
	case fs.Files > 0 && fs.Ffree < 64:
		return say(Fail, "the file system of %s has %d inodes left", dir, fs.Ffree).fix(remedy)
	case spool.CheckRoom(dir, spool.ForRecords) != nil:
		return say(Fail, "only %v is free at %s, so new jobs are not recorded", free, dir).fix(remedy)
	case spool.CheckRoom(dir, spool.ForBulk) != nil:
		return say(Warn, "only %v is free at %s, so cores and binaries are not kept", free, dir).fix(remedy)
	case !n.root:
		return say(Pass, "%v is free", free)
	}
	limit, key := spool.At(dir).Limit(n.config.Retention)
	used := spool.At(n.config.Spool).Used()
	if used > limit/10*9 {
		return say(Warn, "the spool holds %v of the %v that %s allows, so what waits in it is evicted for new jobs", used, limit, key).
			fix("run jobcrash upload, or raise %s", key)
	}
	return say(Pass, "%v is free; the spool holds %v of the %v that %s allows", free, used, limit, key)
}
