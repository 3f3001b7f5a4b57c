package slurm

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The states of a job that jobcrash tells apart.
const (
	Running    = "RUNNING"
	Completing = "COMPLETING" // its processes are being ended, or its epilogs run
	Completed  = "COMPLETED"
)

// State returns one of Slurm's names, such as FAILED.
func (r JobRecord) State() string { return r["JobState"] }

// HasEnded is false of a job that never ran.
func (r JobRecord) HasEnded() bool {
	ends := []string{Completing, Completed, "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "DEADLINE"}
	return slices.Contains(ends, r.State()) && (r.State() == Completing || r["NodeList"] != "" && r["NodeList"] != "(null)")
}

// Times returns when the job started, and when it ended or is to end. One that Slurm does not know is long ago.
func (r JobRecord) Times() (start, end time.Time) {
	read := func(field string) time.Time {
		seconds, _ := strconv.ParseInt(r[field], 10, 64) // Unknown or None
		return time.Unix(seconds, 0)
	}
	return read("StartTime"), read("EndTime")
}

// Owner returns the job's user.
func (r JobRecord) Owner() (name string, uid uint32) {
	name, number, _ := strings.Cut(r["UserId"], "(")
	id, _ := strconv.ParseUint(strings.TrimSuffix(number, ")"), 10, 32) // scontrol always prints it
	return name, uint32(id)
}

// IsAtHand reports whether this host has scontrol, and a sign of a cluster to go with it. Without a
// configuration, as on a workstation that only has the package, scontrol would search the network for one.
func IsAtHand() bool {
	scontrol, err := exec.LookPath("scontrol")
	if err != nil {
		return false
	}
	installed, _ := filepath.EvalSymlinks(scontrol) // it has just been found
	etc := filepath.Join(installed, "../../etc")
	return os.Getenv("SLURM_CONF")+os.Getenv("SLURM_CONF_SERVER") != "" ||
		slices.ContainsFunc([]string{"/etc/slurm", "/run/slurm/conf", etc, etc + "/slurm"}, func(dir string) bool {
			_, err := os.Stat(dir + "/slurm.conf")
			return err == nil
		})
}
