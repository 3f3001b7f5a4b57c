package config

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Jobs chooses the jobs that are recorded. Each list holds glob patterns, and
// one that starts with ! excludes. A list that includes nothing by name includes all.
type Jobs struct {
	Partitions []string `toml:"partitions" check:"glob"`
	Accounts   []string `toml:"accounts" check:"glob"`
	Users      []string `toml:"users" check:"glob"`
}

// Include reports whether a job is to be recorded.
func (j Jobs) Include(partition, account, user string, uid uint32) bool {
	return includes(j.Partitions, partition) && includes(j.Accounts, account) &&
		includes(j.Users, user, strconv.FormatUint(uint64(uid), 10))
}

func includes(patterns []string, names ...string) bool {
	named, narrowed := false, false
	for _, pattern := range patterns {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		matches := slices.ContainsFunc(names, func(name string) bool {
			matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // Load has refused bad patterns
			return matched
		})
		if excludes && matches {
			return false
		}
		named, narrowed = named || matches, narrowed || !excludes
	}
	return named || !narrowed
}

// OffFile names the file whose presence turns jobcrash off. It lies beside the
// configuration and is no key of it, so that it works when that is broken.
func OffFile(configPath string) string {
	return filepath.Join(filepath.Dir(configPath), "jobcrash.off")
}

// IsOff reports whether the file that OffFile names exists.
func IsOff(configPath string) bool {
	_, err := os.Stat(OffFile(configPath))
	return err == nil
}
