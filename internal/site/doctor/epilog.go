package doctor

import (
	"context"
	"debug/elf"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

func checkEpilog(_ context.Context, n *node) Result {
	example := n.prefix + "/share/jobcrash/epilog.sh"
	patterns := n.slurm.all("Epilog")
	if len(patterns) == 0 {
		return say(Fail, "slurm.conf sets no Epilog").
			fix("run jobcrash setup node on each node, set Epilog=/etc/jobcrash/epilog.sh and run scontrol reconfigure")
	}
	if n.release != "" && series(n.release) < "24.05" {
		patterns = patterns[len(patterns)-1:] // each line replaces the one before
	}
	if n.role == Login {
		return say(Skip, "Epilog is %s; its scripts are checked on compute nodes", strings.Join(patterns, " and "))
	}
	search := scriptSearch{seen: map[string]bool{}}
	for _, pattern := range patterns {
		// A configless slurmd keeps the scripts that it was sent beside slurm.conf.
		scripts := glob(beside(n.slurm.path, pattern))
		if len(scripts) == 0 {
			search.stat(beside(n.slurm.path, pattern))
			if search.unreadable != nil {
				continue
			}
			return say(Fail, "Epilog=%s matches no file, so each job drains the node", pattern).fix("copy %s there", example)
		}
		for _, script := range scripts {
			if err := runnable(script); err != nil && !errors.Is(err, fs.ErrPermission) {
				return say(Fail, "%v, so each job drains the node", err).fix("chmod 755 %s", script)
			}
			if problem := badStart(script); problem != "" {
				return say(Fail, "%s %s, so each job drains the node", script, problem).fix("start it with #!/bin/sh, and save it with Unix line ends")
			}
			search.read(script, 0)
		}
	}
	switch {
	case len(search.calls) == 0 && search.unreadable != nil:
		return say(Skip, "only root can check this: %v", search.unreadable)
	case len(search.calls) == 0:
		return say(Fail, "found no call of jobcrash in %s, nor in the scripts named there", strings.Join(patterns, " or ")).
			fix("add the line: %s/bin/jobcrash epilog --config %s || true", n.prefix, n.configPath)
	}
	return checkCall(n, search.calls[0])
}

// badStart says why the kernel will not run a script. Slurm uses no shell for it.
func badStart(script string) string {
	text, err := readText(script)
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case err != nil || strings.HasPrefix(first, elf.ELFMAG):
		return ""
	case !strings.HasPrefix(first, "#!"):
		return "does not start with #!"
	case strings.HasSuffix(first, "\r"):
		return "has DOS line ends"
	}
	return ""
}

func checkCall(n *node, c call) Result {
	// What holds a $ is known only when the script runs.
	if filepath.IsAbs(c.program) && !strings.Contains(c.program, "$") {
		if err := runnable(c.program); err != nil && !errors.Is(err, fs.ErrPermission) {
			return say(Fail, "%s cannot run jobcrash: %v", c.place, err).fix("write %s/bin/jobcrash there", n.prefix)
		}
	}
	if r, differs := n.otherConfig("the epilog at "+c.place, c.config); differs && !strings.Contains(c.config, "$") {
		return r
	}
	if c.setsStatus {
		return say(Warn, "%s passes on jobcrash's status, so the node drains if jobcrash is killed or removed", c.place).
			fix("run it without exec, and end the line with || true")
	}
	return say(Pass, "%s", c.place)
}
