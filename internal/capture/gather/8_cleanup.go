//go:build linux

package gather

import (
	"os"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

// cleanUp tells the sink that all is sent, and then removes those of the cores'
// files that the kernel wrote only for jobcrash. A copy that the job made, or what
// gcore wrote, belongs to the user.
func cleanUp(request *Request, cores []*core, sink Sink) error {
	if err := sink.Done(); err != nil {
		return err
	}
	for _, c := range cores {
		byKernel := c.dumped && c.kernelsName && !c.systemd && (c.observed != nil || !request.Summary.Complete)
		if byKernel && c.onlyForUs() {
			c.remove()
		}
	}
	return nil
}

// setsCoreLimit matches the shell commands that ask for cores.
var setsCoreLimit = lazy.Regexp(
	`(?m)^[^#\n]*(\bulimit\s[^;&|#\n]*-[SH]*c[SH]*\s*["']?(unlimited|hard|[1-9$])|\b(un)?limit\s+core|\bprlimit\s[^;&|#\n]*(--core|-c))`)

// onlyForUs reports whether the core exists only because the plugin raised the
// limit. A core does not record its limit, so unless the recorder read it, a
// ulimit is known only from the text of the script or the command.
func (c *core) onlyForUs() bool {
	if c.observed != nil {
		for _, l := range c.observed.Limits {
			// The recorder may have taken the limit back after the kernel had read it.
			if l.Name == "core" && (l.Soft != 0 || c.observed.NoCore.Reason == "") {
				return journal.IsLentLimit(l.Soft)
			}
		}
	}
	return journal.IsLentLimit(c.step.CoreLimit) &&
		!setsCoreLimit().Match(c.step.Script) && !setsCoreLimit().MatchString(strings.Join(c.step.Args, " "))
}

// remove deletes the file, unless another crash has taken its name since.
func (c *coreFile) remove() {
	if now, err := os.Lstat(c.path); err == nil && c.is(now) {
		_ = os.Remove(c.path) // the user's directory may be read-only by now; nothing is lost
	}
}
