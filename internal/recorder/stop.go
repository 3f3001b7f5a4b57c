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
	if errors.Is(err, control.ErrAbsent) {
		return nil
	}
	return err
}
