package config

import "testing"

func TestInclude(t *testing.T) {
	for _, test := range []struct {
		jobs Jobs
		want bool
	}{
		{Jobs{}, true},
		{Jobs{Partitions: []string{"debug", "GPU-*"}}, true},
		{Jobs{Partitions: []string{"debug"}}, false},
		{Jobs{Partitions: []string{"gpu-*", "!gpu-a"}}, false},
		{Jobs{Accounts: []string{"!secret"}}, true},
		{Jobs{Accounts: []string{"!phys*"}}, false},
		{Jobs{Users: []string{"1001"}}, true},
		{Jobs{Users: []string{"u*", "!1001"}}, false},
		{Jobs{Partitions: []string{"gpu-a"}, Users: []string{"other"}}, false},
	} {
		if got := test.jobs.Include("gpu-a", "physics", "user1", 1001); got != test.want {
			t.Errorf("%+v: got %v", test.jobs, got)
		}
	}
}
