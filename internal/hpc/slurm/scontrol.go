package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// JobRecord is what "scontrol show job" says of one job, by field.
type JobRecord map[string]string

// WasPreempted reports whether Slurm has chosen the job to make room for another.
func (r JobRecord) WasPreempted() bool { return r["PreemptTime"] != "" && r["PreemptTime"] != "None" }

// Outputs returns the files of a batch job's standard output and error, or "" for another job. Slurm 25.11 and later
// leave StdErr empty unless it has a file of its own, and earlier ones leave some of a pattern's fields unexpanded.
func (r JobRecord) Outputs(getenv func(string) string) (stdout, stderr string) {
	if r["StdOut"] == "" {
		return "", ""
	}
	return OutputPath(r["StdOut"], r["WorkDir"], getenv), OutputPath(cmp.Or(r["StdErr"], r["StdOut"]), r["WorkDir"], getenv)
}

// ShowJob asks Slurm about a job. The name of an array or a heterogeneous job gives several.
func ShowJob(ctx context.Context, name string) (records []JobRecord, err error) {
	cmd := exec.CommandContext(ctx, "scontrol", "show", "job", name)
	cmd.Env, cmd.WaitDelay = append(cmd.Environ(), "SLURM_TIME_FORMAT=%s"), time.Second
	out, err := cmd.CombinedOutput()
	if records = parseJobs(string(out)); len(records) == 0 {
		return nil, fmt.Errorf("scontrol show job %s: %w: %s", name, cmp.Or(err, errors.New("no job in its answer")), strings.TrimSpace(string(out)))
	}
	return records, nil
}

// BatchScript asks Slurm for a job's script. The job's environment tells where scontrol and its configuration are.
func BatchScript(ctx context.Context, job uint32, getenv func(string) string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", "scontrol", "write", "batch_script", fmt.Sprint(job), "-")
	cmd.Env, cmd.WaitDelay = []string{}, time.Second
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER"} {
		if value := getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd.Output()
}

// parseJobs does not split at blank lines, which a comment or the script of sbatch --wrap may hold.
func parseJobs(text string) (records []JobRecord) {
	for _, rest := range strings.Split("\n"+text, "\nJobId=")[1:] {
		if record := parseJob("JobId=" + rest); record["JobState"] != "" {
			records = append(records, record)
		}
	}
	return records
}

// parseJob takes the first of each field, and free text to the end of its line.
func parseJob(text string) JobRecord {
	record := JobRecord{}
	for line := range strings.Lines(text) {
		// Any other line goes on with some free text.
		if len(record) > 0 && !strings.HasPrefix(line, "   ") {
			continue
		}
		for rest := strings.TrimSpace(line); rest != ""; {
			var key, value string
			key, value, _ = strings.Cut(rest, "=")
			switch rest = ""; key {
			case "JobName", "Command", "SubmitLine", "WorkDir", "StdErr", "StdIn", "StdOut", "Comment", "AdminComment", "SystemComment", "Extra":
			default:
				value, rest, _ = strings.Cut(value, " ")
			}
			if _, known := record[key]; !known {
				record[key] = value
			}
		}
	}
	return record
}
