package gateway_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The owner of an array reads it from a directory store, directly and through the gateway.
func TestOnlyItsOwnerSeesAnArray(t *testing.T) {
	l := lab.Use(t)
	store := fileStore(l)
	s := newSite(t, l, store, "")
	l.SetConfig("spool = '" + lab.NodeSpool + "'\n" + store)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "exit $((SLURM_ARRAY_TASK_ID == 2 ? 0 : 7))", "--array=1-4")
	probe.Settle(l, job)
	direct := func(u lab.User, args ...string) lab.Command {
		return lab.Command{User: u, Args: append([]string{"jobcrash"}, args...)}
	}
	for _, command := range []func(lab.User, ...string) lab.Command{direct, s.command} {
		wantText(t, s.succeed(command(lab.User1, "show", job.ID)), "3 elements [1,3-4]", "status 7", "--array=1,3-4\n")
		wantText(t, s.Exec(command(lab.User2, "show", job.ID)).Stderr, "is not in the store")
	}
}
