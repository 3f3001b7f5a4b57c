package report_test

import (
	"testing"
)

// Each kind of failure gets the panels that tell something of it, in the job's own words.
func TestPageOfEachKind(t *testing.T) {
	browser := startBrowser(t)
	noMPI := []string{"!rank", "!Rank", "!RANK", "!MPI"}
	for _, c := range []struct {
		name, recording, next, panels string
		words, facts                  []string
	}{
		{"crash", "matrix/TestMatrix/segv/mpich-mpiexec", "stacks 'my job.zip' --rank 2", "calls,nodes,deaths,detail,output", []string{"ended inside MPI: 3"}, []string{"RANKS\n4", "MPICH"}},
		{"findings", "matrix/TestMatrix/double-free/mpich-srun", "stacks 'my job.zip' --rank 2", "calls,nodes,deaths,detail,output", []string{"heap-corruption"}, []string{"RANKS\n4", "MPICH"}},
		{"missing-node", "matrix/TestMatrix/segv/mpich-srun -n1", "stacks 'my job.zip' --rank 2", "calls,nodes,deaths,detail", []string{"n1", "no report"}, []string{"2 of 4"}},
		{"snapshot", "run/TestSnapshotOfADeadlock/mpich-mpiexec", "stacks 'my job.zip'", "waits,calls,nodes,detail", []string{"still running when its stacks were taken", "still running, inside MPI: 3", "!ended"}, []string{"RANKS\n4", "MPICH"}},
		{"cancelled", "matrix/TestMatrix/deadlock-scancel/mpich-srun", "stacks 'my job.zip'", "waits,calls,nodes,detail,output", []string{"still running when it was stopped", "!ended"}, []string{"RANKS\n4", "MPICH"}},
		{"python", "scenarios/TestScript/python", "report 'my job.zip'", "output,detail", append(noMPI, "train.py:3"), noMPI},
		{"python-tasks", "scenarios/TestCancelledScript/after-python", "report 'my job.zip'", "output,calls,nodes,deaths,detail", append(noMPI, "Tasks by node", "Go to task"), noMPI},
		{"one-crash", "scenarios/TestRefusedMemory", "stacks 'my job.zip'", "output,calls,detail", append(noMPI, "Call stack", "crashed"), noMPI},
		{"script", "scenarios/TestScript/not-found", "report 'my job.zip'", "output", append(noMPI, "No such file"), noMPI},
	} {
		t.Run(c.name, func(t *testing.T) {
			inBrowser(t, browser, recorded(t, c.recording), func(p *page) {
				p.texts("#next code", "jobcrash "+c.next)
				p.inView("h1, #next")
				p.is(all("section:not(#findings, #gaps)")+".map((e) => e.id)", c.panels)
				p.shows("body", c.words...)
				p.shows("header dl", c.facts...)
				p.texts("header .said:not(#next) code", "") // the headline has the message
				p.is(all("[title]:not([role=option])")+".length", "0")
			})
		})
	}
}
