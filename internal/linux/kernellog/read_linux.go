package kernellog

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// margin allows for the log's clock, which NTP does not correct.
	margin = 5 * time.Second
	// maxRecords ends the reading of a log that grows as fast as it is read.
	maxRecords = 1 << 20
)

// Read returns the allowed messages logged between from and to. It never waits.
func Read(from, to time.Time) (e Excerpt) {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return Excerpt{Problem: "open /dev/kmsg: " + err.Error()}
	}
	defer unix.Close(fd)
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime) // every kernel has this clock
	boot := time.Now().Add(-time.Duration(uptime.Nano()))
	record := make([]byte, 8192)
	for range maxRecords {
		n, err := unix.Read(fd, record)
		if err == unix.EPIPE || err == unix.EINTR {
			continue // the first means that some records were overwritten
		} else if n <= 0 {
			break
		}
		e.add(string(record[:n]), boot, from.Add(-margin), to.Add(margin))
	}
	return e
}
