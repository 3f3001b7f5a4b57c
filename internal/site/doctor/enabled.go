package doctor

import (
	"context"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// Being off is the administrator's choice, so it must not fail a health check.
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
