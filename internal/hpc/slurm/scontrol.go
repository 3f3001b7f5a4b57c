package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// JobRecord is what "scontrol show job" says of one job, by field.
type JobRecord map[string]string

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
