package catalog

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// leftOut returns a function that gives the reason for which an item will never
// come, or "" if it may.
func (a *Attempt) leftOut() func(archive.Item) string {
	reasons := map[string]string{} // by part
	ofFiles := ""                  // which parts share
	for _, key := range slices.Sorted(maps.Keys(a.others)) {
		reason, part, ok := storekey.ParseLeftOutKey(key)
		if !ok || !slices.Contains(a.parts, archive.PartItem(part)) {
			continue
		}
		if reason != storekey.JobLimit {
			reasons[part], ofFiles = reason, reason
		} else if reasons[part] == "" {
			reasons[part] = reason
		}
	}
	return func(item archive.Item) string {
		switch name := item.Name(); item.Kind() {
		case archive.KindCore:
			return reasons[strings.TrimSuffix(name, path.Ext(name))]
		case archive.KindMemory:
			if reasons[name] != storekey.JobLimit {
				return reasons[name]
			}
		case archive.KindFile:
			return ofFiles
		}
		return ""
	}
}
