package store

import (
	"fmt"
	"strings"

	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// A folder that users could search would tell them of each other's job ids, so a
// cluster's index is private, and each marker has a copy in its user's folder:
// CLUSTER/index/REST is also CLUSTER/UID/@index/REST. No key holds an @.
const ownIndexFolder = "@index"

// pathsOf returns the files that stand for key. The copy comes first, so that none
// is left which the index does not lead to.
func pathsOf(key string) []string {
	if m, ok := storekey.ParseMarker(key); ok {
		path, _ := ownPath(key, int(m.Job.UID))
		return []string{path, key}
	}
	return []string{key}
}

// ownPath returns where a user has the copies for a key or a prefix, if that is in the index.
func ownPath(key string, uid int) (string, bool) {
	cluster, rest, _ := strings.Cut(key, "/")
	rest, ok := strings.CutPrefix(rest, storekey.IndexFolder+"/")
	return fmt.Sprintf("%s/%d/%s/%s", cluster, uid, ownIndexFolder, rest), ok
}

// keyOf undoes pathsOf.
func keyOf(path string) string {
	if names := strings.SplitN(path, "/", 4); len(names) == 4 && names[2] == ownIndexFolder {
		return names[0] + "/" + storekey.IndexFolder + "/" + names[3]
	}
	return path
}

// isOurs reports whether Put could have made path: a key, a copy or a temporary file.
func isOurs(path string) bool {
	return IsKey(strings.NewReplacer("/"+ownIndexFolder, "/"+storekey.IndexFolder, "/"+temporaryPrefix, "/").Replace(path))
}
