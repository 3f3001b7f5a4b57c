//go:build linux

package gather

import "golang.org/x/sys/unix"

func (g *gatherer) measureSharedMemory() {
	var fs unix.Statfs_t
	if unix.Statfs("/dev/shm", &fs) == nil {
		g.Node.ShmSize, g.Node.ShmFree = fs.Blocks*uint64(fs.Bsize), fs.Bavail*uint64(fs.Bsize)
	}
}
