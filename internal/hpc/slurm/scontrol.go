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

// ShowJob asks Slurm about a job. The name of an array or a heterogeneous job gives several.
func ShowJob(ctx context.Context, name string) (records []JobRecord, err error) {
	out, err := exec.CommandContext(ctx, "scontrol", "show", "job", name).CombinedOutput()
	for text := range strings.SplitSeq(string(out), "\n\n") {
		if record := parseJob(text); record["JobState"] != "" {
			records = append(records, record)
		}
	}
	if len(records) == 0 {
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

// parseJob takes the first of each field, and free text to the end of its line.
func parseJob(text string) JobRecord {
	record := JobRecord{}
	for line := range strings.Lines(text) {
		for rest := strings.TrimSpace(line); rest != ""; {
			var key, value string
			key, value, _ = strings.Cut(rest, "=")
			switch rest = ""; key {
			case "JobName", "Command", "WorkDir", "StdErr", "StdIn", "StdOut", "Comment":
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
