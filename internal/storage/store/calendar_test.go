//go:build linux

package store

import "testing"

func TestCalendarWithANodesRights(t *testing.T) {
	server, cfg := startServer(t)
	roles, err := server.ApplyPolicies(t.Context(), policies, "some/prefix")
	must(t, err)
	cfg.S3.CredentialsFile = roles.Node
	for _, s := range []*Whole{mustOpenWhole(t, cfg), mustOpenWhole(t, fileConfig(t.TempDir()))} {
		// A new cluster's calendar is complete from its first part on.
		for _, key := range []string{"new/doctor/a", "new/0/7/parts/n1.5.86460.a.zip", "new/0/7/parts/n2.5.86519.a.zip", "new/0/7/memory/n1.5.99999.a.zip"} {
			must(t, put(t, s, key, nil))
		}
		wantKeys(t, s, "new/calendar/", "new/calendar/1/86460.0.7 new/calendar/complete")
		for _, key := range []string{"told/0/7/told/failed.60.n1", "told/0/7/parts/n1.5.60.a.zip"} {
			must(t, put(t, s, key, nil))
		}
		wantKeys(t, s, "told/calendar/", "told/calendar/0/60.0.7 told/calendar/complete")

		// The back end alone writes as earlier releases did.
		for _, key := range []string{"old/0/7/parts/n1.5.60.a.zip", "old/0/7/parts/n2.5.61.a.zip", "backups/2026/12/db.tar"} {
			must(t, put(t, s.backend, key, nil))
		}
		must(t, put(t, s, "old/0/8/parts/n1.5.120.a.zip", nil))
		wantKeys(t, s, "old/calendar/", "old/calendar/0/120.0.8")
		for cluster, want := range map[string]int{"old": 1, "new": 0, "backups": 0} {
			if added, err := s.Reindex(t.Context(), cluster); err != nil || added != want {
				t.Errorf("%s: %d entries added, want %d: %v", cluster, added, want, err)
			}
		}
		wantKeys(t, s, "old/calendar/", "old/calendar/0/120.0.8 old/calendar/0/60.0.7 old/calendar/complete")
		wantKeys(t, s, "backups/", "backups/2026/12/db.tar")
	}
}
