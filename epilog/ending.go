//go:build linux

package epilog

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// ending is what Slurm tells an Epilog.
type ending struct {
	Job         archive.Job
	GID         uint32
	HetLeader   uint32
	Node        string
	Start, Time time.Time // Start is zero before Slurm 23.02
	Off         bool
	Output      string // the pattern of the file that Slurm's notices go to
}

func readEnding(getenv func(string) string) (ending, error) {
	var err error
	optional := func(name string) uint32 {
		n, _ := strconv.ParseUint(getenv(name), 10, 32)
		return uint32(n)
	}
	required := func(name string) uint32 {
		n, parseErr := strconv.ParseUint(getenv(name), 10, 32)
		if parseErr != nil && err == nil {
			err = fmt.Errorf("%s is %q; this command is for Slurm's Epilog to run", name, getenv(name))
		}
		return uint32(n)
	}
	hostname, _ := os.Hostname()
	e := ending{
		Job: archive.Job{
			ID: required("SLURM_JOB_ID"), UID: required("SLURM_JOB_UID"),
			Cluster: getenv("SLURM_CLUSTER_NAME"), User: getenv("SLURM_JOB_USER"),
			Partition: getenv("SLURM_JOB_PARTITION"), Account: getenv("SLURM_JOB_ACCOUNT"),
			Dir:        getenv("SLURM_JOB_WORK_DIR"),
			Nodes:      cmp.Or(getenv("SLURM_JOB_NODELIST"), getenv("SLURM_NODELIST")),
			Status:     archive.Status(optional("SLURM_JOB_EXIT_CODE")),
			StepStatus: archive.Status(optional("SLURM_JOB_DERIVED_EC")),
		},
		GID:       required("SLURM_JOB_GID"),
		HetLeader: optional("SLURM_HET_JOB_ID"),
		Node:      cmp.Or(getenv("SLURMD_NODENAME"), slurm.ShortHost(hostname)),
		Time:      time.Now(),
		Output:    cmp.Or(getenv("SLURM_JOB_STDERR"), getenv("SLURM_JOB_STDOUT")),
		Off:       getenv("SPANK_JOBCRASH") == "off",
	}
	e.Job.Alias = slurm.HetAlias(e.HetLeader, e.Job.ID)
	if start := optional("SLURM_JOB_START_TIME"); start != 0 {
		e.Start = time.Unix(int64(start), 0)
	}
	return e, err
}
