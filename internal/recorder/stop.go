//go:build linux

package recorder

import (
	"errors"
	"time"

	"github.com/jobcrash/jobcrash/internal/recorder/control"
)

const stopPatience = 2 * time.Second

// Stop ends the job's recorder, if it has one, and returns once its files are final.
func Stop(jobDir string) error {
	err := control.Call(jobDir, control.Request{Stop: true}, time.Now().Add(stopPatience))
	if err == nil {
		return nil
	}
	if errors.Is(err, control.ErrAbsent) {
		err = nil
	}
	// A recorder that was killed, or hangs, cannot do this itself.
	if own, ok := control.Group(jobDir); ok {
		err = errors.Join(err, own.Remove())
	}
	return err
}
