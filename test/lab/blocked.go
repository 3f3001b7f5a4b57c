package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/test/lab/vm"
)

// AwaitBlocked waits for processes that are about to make a call which never returns.
// Such a call may sleep or spin, so each thread must be asleep, or have used far more
// CPU time than it takes to get there. A busy machine only makes that take longer.
func (l *T) AwaitBlocked(pids ...int) {
	l.t.Helper()
	enough := 10 // clock ticks
	if vm.Inside() {
		enough = 50
	}
	before := map[string]int{}
	l.Await(fmt.Sprint("the processes ", pids, " to block"), func() bool {
		all := true
		for _, pid := range pids {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // the pattern is sound
			for _, thread := range threads {
				asleep, ticks := readThread(thread)
				if _, known := before[thread]; !known {
					before[thread] = ticks
				}
				all = all && (asleep || ticks-before[thread] >= enough)
			}
		}
		return all
	})
}

// readThread takes a thread that has ended for one that sleeps.
func readThread(stat string) (asleep bool, ticks int) {
	text, err := os.ReadFile(stat)
	if err != nil {
		return true, 0
	}
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return fields[0] == "S" || fields[0] == "Z", user + system
}
