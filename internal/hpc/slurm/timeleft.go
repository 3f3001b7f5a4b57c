package slurm

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// TimeLeft asks Slurm how long a job may still run. squeue is that program's path, and conf is the value of SLURM_CONF or "".
func TimeLeft(ctx context.Context, squeue, conf string, job uint32) (left time.Duration, limited bool, err error) {
	cmd := exec.CommandContext(ctx, squeue, "--noheader", "--format=%A %L", fmt.Sprint("--jobs=", job))
	if cmd.Env, cmd.WaitDelay = []string{}, time.Second; conf != "" {
		cmd.Env = []string{"SLURM_CONF=" + conf}
	}
	out, err := cmd.Output()
	if err != nil {
		return 0, false, fmt.Errorf("%s: %w", squeue, err)
	}
	// The id of one element of an array also names all the others.
	_, text, _ := strings.Cut("\n"+string(out), fmt.Sprint("\n", job, " "))
	text, _, _ = strings.Cut(text, "\n")
	return parseTimeLeft(text)
}

// parseTimeLeft reads [[DAYS-]HOURS:]MINUTES:SECONDS.
func parseTimeLeft(text string) (left time.Duration, limited bool, err error) {
	if text == "UNLIMITED" {
		return 0, false, nil
	}
	fields, units := strings.Split(strings.Replace(text, "-", ":", 1), ":"), []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 16)
		if err != nil || len(fields) > len(units) {
			return 0, false, fmt.Errorf("squeue gave %q as the time left", text)
		}
		left += time.Duration(n) * units[len(units)-len(fields)+i]
	}
	return left, true, nil
}
