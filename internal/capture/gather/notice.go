//go:build linux

package gather

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

const noticeStart = "jobcrash: to see why this job failed, run: jobcrash show "

// addNotice ends the script's output with the command that explains the job. That
// falls to the node that ran the script, unless the script succeeded: then only the
// node of the origin may know of the failure. An error loses nothing but the line.
func (g *gatherer) addNotice(verdict verdict.Verdict) {
	path := ""
	if script := g.namedStep(slurm.BatchStep); script != nil && script.Step == slurm.BatchStep {
		path = cmp.Or(string(reported(script).Stderr), string(reported(script).Stdout))
	} else if g.Job.Status == 0 && verdict.Ending() == "" && !verdict.Hang && len(verdict.Origins) > 0 {
		path = g.scriptOutput()
	}
	f, info, err := openFile(path, os.O_RDWR|os.O_APPEND)
	if err != nil {
		return
	}
	defer f.Close()
	if info.Sys().(*syscall.Stat_t).Uid != g.Job.UID {
		return
	}
	// Where the file system has no locks, the line may come twice.
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if info, err = f.Stat(); err != nil {
		return
	}
	name := cmp.Or(g.Job.Alias, fmt.Sprint(g.Job.ID))
	line := []byte(noticeStart + name + "\n")
	tail := make([]byte, min(info.Size(), 256))
	_, _ = f.ReadAt(tail, info.Size()-int64(len(tail)))
	if bytes.HasSuffix(tail, line) {
		return
	}
	if len(tail) > 0 && tail[len(tail)-1] != '\n' {
		line = append([]byte{'\n'}, line...)
	}
	_, _ = f.Write(line)
}
