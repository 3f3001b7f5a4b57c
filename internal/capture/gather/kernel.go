//go:build linux

package gather

import (
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// addKernelMessages keeps what root has already picked from the kernel's log.
func (g *gatherer) addKernelMessages() {
	excerpt := g.request.Kernel
	if excerpt.Problem != "" {
		g.AddGap("", "the kernel's messages could not be read: %s", excerpt.Problem)
	}
	if excerpt.Dropped > 0 {
		g.AddGap("", "%d later kernel messages were not kept: a node keeps %d", excerpt.Dropped, len(excerpt.Lines))
	}
	if len(excerpt.Lines) > 0 {
		text := []byte(strings.Join(excerpt.Lines, "\n") + "\n")
		g.Texts = append(g.Texts, archive.Text{Kind: archive.TextKernel, Path: "/dev/kmsg", Size: int64(len(text)), Head: text})
	}
}
