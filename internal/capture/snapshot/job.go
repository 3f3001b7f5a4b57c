//go:build linux

package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// Job looks at a running job of the user's on all its nodes. What a node
// complained of is returned, and is an error only if none reported.
func Job(ctx context.Context, name slurm.JobName, o Options, put Put) (complaints string, err error) {
	records, err := slurm.ShowJob(ctx, name.String())
	if err != nil && strings.Contains(err.Error(), "Invalid job id") {
		return "", fmt.Errorf("job %s is not known to Slurm; if it has finished and failed, try 'jobcrash show %[1]s'", name)
	} else if err != nil {
		return "", err
	}
	if len(records) > 1 && records[0]["ArrayJobId"] != "" {
		return "", fmt.Errorf("job %s is an array; name one element, as %[1]s_N", name)
	}
	reported := false
	for _, r := range records {
		if err := check(name, r); err != nil {
			return "", err
		}
		items, said, err := onNodes(ctx, r, o, put)
		if complaints, reported = complaints+said, reported || items > 0; err != nil {
			return complaints, err
		}
	}
	if !reported {
		return "", fmt.Errorf("no node reported:\n%s", complaints)
	}
	return complaints, nil
}

func check(name slurm.JobName, r slurm.JobRecord) error {
	user, uid, _ := strings.Cut(strings.TrimSuffix(r["UserId"], ")"), "(")
	switch state := r["JobState"]; {
	case uid != strconv.Itoa(os.Getuid()):
		return fmt.Errorf("job %s belongs to %s, and only its owner can look into it", name, user)
	case state == "PENDING" || state == "CONFIGURING":
		return fmt.Errorf("job %s is pending (%s), so it has no processes yet", name, r["Reason"])
	case state == "SUSPENDED":
		return fmt.Errorf("job %s is suspended, and Slurm starts no step in it", name)
	case state != "RUNNING":
		return fmt.Errorf("job %s has finished (%s); if it failed, try 'jobcrash show %[1]s'", name, state)
	}
	return nil
}

func onNodes(ctx context.Context, r slurm.JobRecord, o Options, put Put) (items int, complaints string, err error) {
	id, _ := strconv.ParseUint(r["JobId"], 10, 32) // srun refuses anything else
	job := archive.Job{ID: uint32(id), Name: r["JobName"], Nodes: r["NodeList"]}
	if r["ArrayJobId"] != "" {
		job.Alias = r["ArrayJobId"] + "_" + r["ArrayTaskId"]
	}
	hosts, hostsErr := slurm.ExpandHosts(job.Nodes)
	self, selfErr := os.Executable()
	text, textErr := json.Marshal(stageArgs{o, job})
	if err := errors.Join(hostsErr, selfErr, textErr); err != nil {
		return 0, "", err
	}
	count := strconv.Itoa(len(hosts))
	srun := exec.CommandContext(ctx, "srun", "--jobid="+r["JobId"], "--overlap", "--immediate=60", "--nodes="+count, "--ntasks="+count,
		"--ntasks-per-node=1", "--cpus-per-task=1", "--cpu-bind=none", "--mpi=none", "--gres=none", "--kill-on-bad-exit=0", "--wait=0",
		"--job-name=jobcrash", "--chdir=/", "--input=all", "--quiet", self, StageVerb, string(text))
	// What srun would take for options is of the caller's own job, if any.
	srun.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SRUN_") || strings.HasPrefix(v, "SLURM_") && !strings.HasPrefix(v, "SLURM_CONF") || strings.HasPrefix(v, "MPI_LOCALRANKID=")
	})
	srun.Cancel, srun.WaitDelay = func() error { return srun.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	var stderr bytes.Buffer
	srun.Stderr = &stderr
	answers, inErr := srun.StdinPipe()
	out, err := srun.StdoutPipe()
	if err = errors.Join(inErr, err); err == nil {
		err = srun.Start()
	}
	if err != nil {
		return 0, "", err
	}
	items, err = receive(out, answers, put)
	out.Close()
	if srun.Wait() != nil && strings.Contains(stderr.String(), "execve") {
		fmt.Fprintf(&stderr, "%s must be on a file system that the nodes share\n", self)
	}
	return items, stderr.String(), errors.Join(err, context.Cause(ctx))
}
