//go:build linux

package recorder

import (
	"bytes"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

const maxVictims = 1024

// kernelLog reads the OOM killer's reports. They alone name a victim whoever ran
// out of memory, and give its size, which /proc has lost by the time it is asked.
type kernelLog struct {
	fd       int
	resident map[int]uint64
	line     [8192]byte
}

func openKernelLog() *kernelLog {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		_, _ = unix.Seek(fd, 0, io.SeekEnd) // cannot fail on this device
	}
	return &kernelLog{fd: fd, resident: map[int]uint64{}}
}

// victim returns the resident size of the process with these threads, if the
// OOM killer has ended it.
func (k *kernelLog) victim(threads []int) (uint64, bool) {
	for {
		n, err := unix.Read(k.fd, k.line[:])
		if err == unix.EPIPE {
			continue // some messages were overwritten
		} else if n <= 0 {
			break
		}
		if pid, resident, ok := parseKill(k.line[:n]); ok {
			if len(k.resident) == maxVictims {
				clear(k.resident)
			}
			k.resident[pid] = resident
		}
	}
	for _, tid := range threads {
		if resident, ok := k.resident[tid]; ok {
			delete(k.resident, tid)
			return resident, true
		}
	}
	return 0, false
}

func parseKill(line []byte) (pid int, resident uint64, ok bool) {
	// Priority 3 is the kernel's own errors, which no process can write.
	_, rest, found := bytes.Cut(line, []byte("Killed process "))
	sizes := bytes.LastIndex(rest, []byte("anon-rss:"))
	if !found || sizes < 0 || !bytes.HasPrefix(line, []byte("3,")) {
		return 0, 0, false
	}
	var anonymous, file, shared uint64
	_, _ = fmt.Sscanf(string(rest[sizes:]), "anon-rss:%dkB, file-rss:%dkB, shmem-rss:%dkB", &anonymous, &file, &shared)
	_, err := fmt.Sscanf(string(rest), "%d (", &pid)
	return pid, (anonymous + file + shared) << 10, err == nil
}
