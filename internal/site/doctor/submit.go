package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// crashScript needs no compiler and no shared folder. Its core must not take
// the place of someone else's.
const crashScript = `#!/bin/sh
if [ -e core ]; then ulimit -c 0; fi
kill -SEGV $$
`

func submit(ctx context.Context, cluster, user string, args []string) (storekey.Job, error) {
	job := storekey.Job{Cluster: cluster, UID: uint32(os.Getuid())}
	// A core that the submitter's own limit allowed would be left on the node.
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_CORE, &limit) == nil {
		limit.Cur = 0
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &limit) // lowering cannot fail
	}
	cmd := command(ctx, "sbatch", append([]string{
		"--parsable", "--job-name=jobcrash-doctor", "--ntasks=1", "--time=2", "--no-requeue", "--chdir=/tmp", "--output=/dev/null",
	}, args...)...)
	cmd.Stdin = strings.NewReader(crashScript)
	// The job's environment is archived, and may become another user's to read.
	cmd.Env = slices.DeleteFunc(append(os.Environ(), "LC_ALL=C"), func(v string) bool {
		return !slices.ContainsFunc([]string{"PATH=", "LD_LIBRARY_PATH=", "LC_ALL=", "SLURM_CONF", "SBATCH_"}, func(p string) bool { return strings.HasPrefix(v, p) })
	})
	if user != "" {
		who, err := lookUp(ctx, user)
		if err != nil {
			return job, err
		}
		if who.Uid != job.UID && job.UID != 0 {
			return job, errors.New("only root can submit as another user")
		} else if who.Uid != job.UID {
			job.UID, cmd.SysProcAttr = who.Uid, &syscall.SysProcAttr{Credential: who}
		}
	}
	out, err := output(cmd)
	if err != nil {
		return job, err
	}
	// A site's filter may print first. The line is ID or ID;CLUSTER.
	id, named, _ := strings.Cut(out[strings.LastIndexByte(out, '\n')+1:], ";")
	number, err := strconv.ParseUint(id, 10, 32)
	if err != nil {
		return job, fmt.Errorf("sbatch printed %.200q, which is no job id", out)
	}
	job.ID, job.Cluster = uint32(number), storekey.Clean(cmp.Or(named, cluster))
	return job, nil
}

// lookUp asks id(1), since a static binary cannot see users in LDAP.
func lookUp(ctx context.Context, user string) (*syscall.Credential, error) {
	var ids []uint32
	for _, flag := range []string{"-u", "-g", "-G"} {
		out, err := output(command(ctx, "id", flag, "--", user))
		if err != nil {
			return nil, err
		}
		for word := range strings.SplitSeq(out, " ") {
			id, err := strconv.ParseUint(word, 10, 32)
			if err != nil {
				return nil, fmt.Errorf("id %s printed %.200q", flag, out)
			}
			ids = append(ids, uint32(id))
		}
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

// jobState describes a job, and says whether it and its epilog have ended.
func jobState(ctx context.Context, id uint32) (string, bool) {
	out, err := output(command(ctx, "squeue", "--noheader", "--states=all", "--format=%T|%r|%B", fmt.Sprint("--jobs=", id)))
	fields := strings.Split(out, "|")
	switch {
	case err != nil && !strings.Contains(err.Error(), "Invalid job id"):
		return "unknown to squeue (" + err.Error() + ")", false
	case len(fields) < 3:
		return "Slurm has forgotten it", true
	case fields[0] == "PENDING":
		return "PENDING (" + fields[1] + ")", false
	}
	return fields[0] + " on " + fields[2], !slices.Contains([]string{"CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING"}, fields[0])
}

// cancel works after an interrupt too, and says what became of the job.
func cancel(ctx context.Context, id uint32) string {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer stop()
	if _, err := output(command(ctx, "scancel", fmt.Sprint(id))); err != nil {
		return "it could not be cancelled: " + err.Error()
	}
	return "it is cancelled"
}
