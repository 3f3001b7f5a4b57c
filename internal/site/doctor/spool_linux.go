package doctor

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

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

// maxBacklogAge is longer than the upload of the largest core should take.
const maxBacklogAge = 30 * time.Minute

func checkBacklog(_ context.Context, n *node) Result {
	s := spool.At(n.config.Spool)
	boxes, err := s.Outboxes()
	if err != nil {
		return say(Skip, "needs the spool")
	}
	var count int
	var size config.Size
	var longest time.Duration
	for _, box := range boxes {
		objects, sealErr := box.Sealed()
		if !errors.Is(sealErr, fs.ErrNotExist) { // it has just been sent
			err = errors.Join(err, sealErr)
		}
		for _, o := range objects {
			count, size, longest = count+1, size+config.Size(o.Size), max(longest, ageOf(o))
		}
	}
	r := say(Pass, "%d objects (%v) of %d jobs wait for the store, the oldest for %v", count, size, len(boxes), longest.Round(time.Second))
	switch {
	case len(boxes) == 0:
		return say(Pass, "nothing waits for the store")
	// HasUploader is called twice, since an uploader may start or finish meanwhile.
	case !s.HasUploader() && slices.ContainsFunc(boxes, (*spool.Outbox).IsIdle) && !s.HasUploader():
		return say(Fail, "%s, and nothing is sending them", r.Message).
			fix("run jobcrash upload --until-sent; jobcrash setup node enables the timer that replaces a killed uploader")
	case err != nil:
		return say(Warn, "%v", err).fix("run jobcrash upload, which says what it can recover")
	case longest > maxBacklogAge:
		return say(Warn, "%s", r.Message).fix("the uploader keeps trying; run jobcrash upload to see what stops it")
	}
	return r
}

func ageOf(o spool.Object) time.Duration {
	f, err := o.Open()
	if err != nil {
		return 0
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}
