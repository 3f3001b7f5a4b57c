package doctor

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/spool"
)

// overdue is longer than several rounds of the upload timer.
const overdue = 30 * time.Minute

func checkBacklog(_ context.Context, n *node) Result {
	boxes, err := spool.At(n.config.Spool).Outboxes()
	if err != nil {
		return say(Skip, "needs the spool")
	}
	var count int
	var size config.Size
	var longest time.Duration
	for _, box := range boxes {
		objects, err := box.Sealed()
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // it has just been sent
			return say(Warn, "%v", err).fix("run jobcrash upload, which says what it can recover")
		}
		for _, o := range objects {
			count, size, longest = count+1, size+config.Size(o.Size), max(longest, waited(o))
		}
	}
	if count == 0 {
		return say(Pass, "nothing waits for the store")
	}
	r := say(Pass, "%d objects (%v) wait for the store, the oldest for %v", count, size, longest.Round(time.Second))
	if longest > overdue {
		r.Status = Warn
		return r.fix("run jobcrash upload to see why, and enable jobcrash-upload.timer")
	}
	return r
}

func waited(o spool.Object) time.Duration {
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
