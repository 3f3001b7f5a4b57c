package config

import (
	"strings"
)

// suggest returns "; did you mean ...?" for an unknown key or table that is
// near a known one, else nothing. Tables are left out of the comparison of
// keys, since the commonest slip is a right key under the wrong table.
func suggest(name string, isTable bool, keys []key) string {
	table, leaf := splitKey(name)
	best, limit := "", min(len(leaf)/3+1, 3)
	for _, k := range keys {
		knownTable, candidate := splitKey(k.name)
		var advice string
		switch {
		case isTable:
			candidate, advice = knownTable, "["+knownTable+"]"
		case knownTable == table:
			advice = candidate
		case knownTable == "":
			advice = candidate + ", above the first [table]"
		default:
			advice = candidate + ", under [" + knownTable + "]"
		}
		if candidate == "" || len(leaf) > len(candidate)+limit {
			continue
		}
		if d := editDistance(leaf, candidate); d <= limit {
			best, limit = "; did you mean "+advice+"?", d-1
		}
	}
	return best
}

func splitKey(name string) (table, leaf string) {
	if table, leaf, ok := strings.Cut(name, "."); ok {
		return table, leaf
	}
	return "", name
}

// editDistance is the Levenshtein distance, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
