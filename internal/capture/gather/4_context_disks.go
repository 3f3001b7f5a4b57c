//go:build linux

package gather

import (
	"cmp"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
)

// addDisks notes how full the file systems are that the job most likely wrote to.
func (d *draft) addDisks(origins []*launch.Rank) {
	dirs, temporary := []string{d.Job.Dir}, ""
	if len(origins) > 0 {
		dirs, temporary = []string{origins[0].Process().Dir, d.Job.Dir}, origins[0].Getenv("TMPDIR")
	}
	for _, dir := range distinct(append(dirs, cmp.Or(temporary, "/tmp"))) {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil {
			block := uint64(fs.Bsize)
			d.Node.Disks = append(d.Node.Disks, archive.Disk{Dir: dir, Size: fs.Blocks * block, Free: fs.Bavail * block, Files: fs.Files, FreeFiles: fs.Ffree})
		}
	}
}
