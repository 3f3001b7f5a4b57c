//go:build linux

package control

import (
	"time"

	"github.com/jobcrash/jobcrash/internal/base/corepattern"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

// Loan is the terms on which the plugin has given a task a core limit, under a
// pattern that writes files. The recorder takes the limit back when they are broken.
type Loan struct {
	Files corepattern.Files
	Dir   string    // where the plugin found no file at risk
	Since time.Time // when the job began on this node
	Share int64     // bytes of cores that the job may write on this node
	Large int       // how many of them may be of any size
}

// RiskyDirectory makes a reason of what Files.Risk has found.
func RiskyDirectory(risk string) journal.NoCore {
	return journal.NoCore{
		Setting: "kernel.core_pattern",
		Reason:  risk + "; jobcrash's pipe handler, or the pattern " + corepattern.Safe + ", brings cores back",
	}
}
