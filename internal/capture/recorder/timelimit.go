//go:build linux

package recorder

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// followLimit sends the time for a look before each time limit that the job comes to. Slurm before 23.02
// does not tell a job its limit, and none tells it of a later one, so then the controller is asked.
func followLimit(s control.Settings, looks chan<- time.Time) {
	// No limit is shorter than a minute, and a job's nodes must not all ask at once.
	end, pause := s.End, 25*time.Second+rand.N(15*time.Second)
	for ; ; end, pause = (time.Time{}), max(2*pause, 2*time.Minute) {
		if end.IsZero() {
			time.Sleep(pause)
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			left, limited, err := slurm.TimeLeft(ctx, s.Squeue, s.SlurmConf, s.Job)
			if cancel(); err != nil {
				continue
			} else if !limited {
				return
			}
			end = time.Now().Add(left)
		}
		if time.Now().Before(end) {
			looks <- end.Add(-limitMargin)
			time.Sleep(time.Until(end))
		}
	}
}
