//go:build linux

package gather

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

// systemdStore holds files named core.COMMAND.UID.BOOT.PID.TIME, with a suffix if
// they are compressed. They are root's, and an ACL lets the user read them.
const systemdStore = "/var/lib/systemd/coredump"

// systemdSources waits for cores that are due. systemd-coredump compresses one
// after its process is gone, and only then gives it a name.
func (g *gatherer) systemdSources() []*source {
	const startUp = time.Second // under hidepid, this is all the wait there is
	boot := strings.ReplaceAll(readProc("sys/kernel/random/boot_id"), "-", "")
	glob := "core.*." + strconv.Itoa(int(g.Job.UID)) + "." + boot + ".*"
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		working := systemdIsWorking()
		due := g.crashedPIDs()
		sources := g.search([]string{systemdStore}, []string{glob}, func(fs.FileInfo) bool { return true })
		for _, s := range sources {
			s.systemd = true
			_, rest, _ := strings.Cut(s.path, "."+boot+".")
			pid, _, _ := strings.Cut(rest, ".")
			maps.DeleteFunc(due, func(n int, _ journal.NoCore) bool { return strconv.Itoa(n) == pid })
		}
		waited := time.Since(start)
		switch {
		case len(due) == 0 && (g.request.Summary.Complete || !working),
			!working && waited > startUp,
			waited > time.Duration(g.request.Capture.DumpTimeout):
			return sources
		}
	}
}

func systemdIsWorking() bool {
	names, _ := filepath.Glob("/proc/[0-9]*/comm") // the pattern is good
	return slices.ContainsFunc(names, func(file string) bool {
		name, _ := os.ReadFile(file)
		return string(name) == "systemd-coredum\n"
	})
}
