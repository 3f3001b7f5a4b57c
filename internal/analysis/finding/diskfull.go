package finding

import (
	"fmt"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
)

func init() { register(45, "disk-full", diskFull) }

// diskFull also goes by the file systems alone, since a job whose disk is full cannot write its error.
func diskFull(j *Job) *Finding {
	f := &Finding{Advice: "Free some space there, or have the job write elsewhere. Programs keep temporary files in TMPDIR."}
	e := j.told("No space left on device", "Disk quota exceeded")
	for _, n := range j.Nodes {
		for _, d := range n.Node.Disks {
			state, full := describeDisk(d)
			line := fmt.Sprintf("after the job, the file system of %s on %s had %s", d.Dir, n.Host, state)
			if f.Evidence = append(f.Evidence, line); f.Message == "" && full && (e != nil || d.Free == 0) {
				f.Message = sentence("The file system of %s on %s was full: after the job it had %s", d.Dir, n.Host, state)
			}
		}
	}
	switch {
	case e == nil && f.Message == "", e != nil && holds(e.Message, "/dev/shm") && shmFull(j) != nil:
		return nil
	case e == nil:
		return f
	case holds(e.Message, "quota"):
		f.Message = "The job's user or group had used up a disk quota."
		f.Advice = "A quota limits both bytes and the number of files; quota -s or lfs quota shows which. Free some, or have the job write elsewhere."
	case f.Message == "":
		f.Message = sentence("A file system that the job wrote to was full: %.200s", e.Message)
	}
	f.Evidence = append([]string{quote(e)}, f.Evidence...)
	return f
}

func describeDisk(d archive.Disk) (state string, full bool) {
	if d.Files > 0 && d.FreeFiles == 0 {
		return fmt.Sprintf("room for no more than its %d files", d.Files), true
	}
	return fmt.Sprintf("%s of %s free", config.Size(d.Free), config.Size(d.Size)), d.Size > 0 && d.Free < min(d.Size/100, 1<<30)
}
