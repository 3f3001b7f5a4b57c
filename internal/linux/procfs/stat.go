// Package procfs reads a process's status, limits, mappings and memory through /proc and its pid.
// A pid is reused, so it also gives the start time that tells one process from the next.
package procfs

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
)

// Stat is part of /proc/PID/stat.
type Stat struct {
	Parent, Session int
	Born            uint64 // in clock ticks since boot
}

// ReadStat reads the facts of whichever process has the pid now.
func ReadStat(pid int) (Stat, error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Stat{}, err
	}
	// The command's name comes before, and may hold spaces and parentheses.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 20 {
		return Stat{}, errors.New("a process's stat file is too short")
	}
	parent, parentErr := strconv.Atoi(fields[1])
	session, sessionErr := strconv.Atoi(fields[3])
	born, bornErr := strconv.ParseUint(fields[19], 10, 64)
	return Stat{parent, session, born}, errors.Join(parentErr, sessionErr, bornErr)
}

// Limit is a resource limit.
type Limit struct {
	Name       string
	Soft, Hard uint64
}
