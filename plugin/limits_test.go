//go:build linux && cgo

package main

import (
	"testing"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

func TestCoreLimit(t *testing.T) {
	const gib, unlimited = 1 << 30, ^uint64(0)
	lent := journal.LentLimit(gib)
	for _, c := range []struct {
		name                string
		asked, hard, wanted uint64
		limit               uint64
		set                 bool
	}{
		{"none asked for", 0, unlimited, gib, lent, true},
		{"inherited from the script", lent, unlimited, gib, lent, true},
		{"smaller is raised and stays the user's", 4096, unlimited, gib, gib, true},
		{"larger is never lowered", 2 * gib, unlimited, gib, 0, false},
		{"unlimited is never lowered", unlimited, unlimited, gib, 0, false},
		{"unlimited under a hard limit of 0", unlimited, 0, gib, gib, true},
		{"opting out returns what was lent", lent, unlimited, 0, 0, true},
		{"opting out keeps the user's own", 4096, unlimited, 0, 0, false},
	} {
		if limit, set := coreLimit(c.asked, c.hard, c.wanted); limit != c.limit || set != c.set {
			t.Errorf("%s: got %d, %v; want %d, %v", c.name, limit, set, c.limit, c.set)
		}
	}
}
