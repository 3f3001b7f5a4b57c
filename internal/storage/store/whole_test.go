//go:build linux

package store

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func wantWalk(t *testing.T, s *Whole, want string) {
	t.Helper()
	var keys []string
	must(t, s.Walk(t.Context(), "", func(o Object) error { keys = append(keys, o.Key); return nil }))
	if slices.Sort(keys); strings.Join(keys, " ") != want {
		t.Errorf("walked %q, want %q", keys, want)
	}
}

func TestCutWalkIsRepeated(t *testing.T) {
	p, cfg := startProxy(t)
	s := mustOpenWhole(t, cfg)
	must(t, put(t, s, partKey, nil))
	p.plan(cutBody(100, hangUp), status(502))
	wantWalk(t, s, partKey)
}

func TestWalkSeesOnlyWhatNodesWrote(t *testing.T) {
	_, dir := sharedStore(t)
	s := mustOpenWhole(t, fileConfig(dir))
	must(t, put(t, s, "lab/1001/7/a", nil))
	must(t, put(t, s, "lab/index/7/7.1001.7", nil))
	must(t, os.WriteFile(dir+"/lab/1001/7/planted", nil, 0o644))
	must(t, os.Chown(dir+"/lab/1001/7/planted", 1001, 1001))
	wantWalk(t, s, "lab/1001/7/a lab/index/7/7.1001.7")
}
