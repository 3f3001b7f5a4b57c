//go:build linux

package gather

import (
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

func TestScriptsThatTheBatchScriptNames(t *testing.T) {
	const script = `#!/bin/bash
source ~/.keys; . "${CONF}/db.sh"
# python old.py
cd run && srun -n 2 /usr/bin/python3 -u train.py data.txt >log
`
	request := &Request{Part: archive.Part{Job: archive.Job{Dir: "/work"}}}
	var step journal.Step
	step.Script, step.Env = []byte(script), []string{"HOME=/home/ada", "CONF=/etc/tide"}
	request.Journal.Steps = append(request.Journal.Steps, step)
	got := (&draft{archive.NewBuilder(&request.Part), request}).scripts()
	if want := []string{"/home/ada/.keys", "/etc/tide/db.sh", "/work/train.py"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
