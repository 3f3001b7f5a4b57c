//go:build linux && cgo

package main

import (
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

func TestStepsAreChosenWithoutTheirVariables(t *testing.T) {
	for _, c := range []struct {
		step string
		jobs config.Jobs
		want bool
	}{
		{"batch", config.Jobs{Users: []string{"root"}}, true},
		{"batch", config.Jobs{Users: []string{"!root"}}, false},
		{"extern", config.Jobs{}, true},
		{"extern", config.Jobs{Accounts: []string{"!secret"}}, false},
	} {
		if got := chosen(c.jobs, journal.Launch{Step: c.step}, nil); got != c.want {
			t.Errorf("root's %s step under %v: got %v", c.step, c.jobs, got)
		}
	}
}
