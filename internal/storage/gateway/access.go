package gateway

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// caller is who made a request. All that decides what they may see is here.
type caller struct {
	uid   uint32
	admin bool
	// cluster is the only one in which the uid means this user, or "" for all.
	cluster string
}

func (c caller) folder() string { return strconv.FormatUint(uint64(c.uid), 10) }

// sees reports whether a key, or all under a folder, is the caller's to know of.
func (c caller) sees(key string) bool {
	names := strings.SplitN(key, "/", 3)
	switch {
	case len(names) > 1 && (names[1] == storekey.QuotaFolder || names[1] == storekey.LooksFolder):
		return false
	case c.admin:
		return true
	case len(names) < 3, c.cluster != "" && names[0] != storekey.Clean(c.cluster):
		return false
	case names[1] == storekey.IndexFolder:
		m, ok := storekey.ParseMarker(key)
		return ok && m.Job.UID == c.uid
	}
	return names[1] == c.folder()
}

// searches reports whether the store must be asked about a prefix, and refuses one whose cost would
// grow with other users' jobs. The answer does not depend on what the store holds.
func (c caller) searches(prefix string) (bool, error) {
	names := strings.SplitN(prefix, "/", 4)
	switch {
	case c.admin:
		return true, nil
	case len(names) < 3, len(names) == 3 && names[1] == storekey.IndexFolder:
		return false, refusal{http.StatusBadRequest, "the prefix must start with CLUSTER/UID/ or CLUSTER/index/JOBID/"}
	}
	return names[1] == storekey.IndexFolder || c.sees(prefix), nil
}
