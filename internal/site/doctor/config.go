package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

func checkConfig(_ context.Context, n *node) Result {
	switch {
	case errors.Is(n.configErr, fs.ErrNotExist):
		return say(Fail, "%s does not exist", n.configPath).
			fix("copy %s/share/jobcrash/jobcrash.toml there and set store in it, or name another with --config", n.prefix)
	case errors.Is(n.configErr, fs.ErrPermission):
		return say(Fail, "%v", n.configErr).fix("let everyone read it: it holds no secret, and users' commands need it")
	case n.configErr != nil:
		return say(Fail, "%v", n.configErr).fix("edit %s; until then jobs run as without jobcrash", n.configPath)
	case len(n.config.Warnings) > 0:
		return say(Warn, "%s", strings.Join(n.config.Warnings, "\n")).fix("correct or remove each, unless it is for a newer jobcrash")
	}
	// The file names a program that the core handler runs as root. A user's own file on a login
	// node is harmless.
	if r, found := writableByOthers(n.configPath); found && n.role == Compute {
		return r
	}
	if keys := n.config.S3.CredentialsFile; keys != "" && isPublic(keys) {
		return say(Warn, "every user can read the keys in %s, and use them on other users' jobs", keys).
			fix("chmod 600 %s, replace the keys, and let users read through a gateway", keys)
	}
	return say(Pass, "%s", n.configPath)
}

// isPublic reports whether everyone may read a file, and enter the folders above it.
func isPublic(path string) bool {
	for needed := fs.FileMode(0o004); ; path, needed = filepath.Dir(path), 0o001 {
		if info, err := os.Stat(path); err != nil || info.Mode()&needed == 0 {
			return false
		} else if path == "/" {
			return true
		}
	}
}

// checkEnabled only warns if jobcrash is switched off. That is the administrator's choice, so it
// must not fail a health check.
func checkEnabled(_ context.Context, n *node) Result {
	switch {
	case config.IsOff(n.configPath):
		return say(Warn, "jobcrash is switched off, so no job is captured").fix("rm %s", config.OffFile(n.configPath))
	case n.config == nil:
		return say(Skip, "needs the configuration")
	case selection(n.config.Jobs) != "":
		return say(Pass, "for the jobs chosen by %s", selection(n.config.Jobs))
	}
	return say(Pass, "for all jobs")
}

// selection spells out the keys that keep some jobs from being recorded.
func selection(j config.Jobs) string {
	var keys []string
	add := func(key string, patterns []string) {
		if len(patterns) > 0 {
			keys = append(keys, "jobs."+key+" ("+strings.Join(patterns, " ")+")")
		}
	}
	add("partitions", j.Partitions)
	add("accounts", j.Accounts)
	add("users", j.Users)
	return strings.Join(keys, " and ")
}
