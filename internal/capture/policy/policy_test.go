package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// start forks from a parent, if there is one, and runs "VARIABLE=VALUE... PROGRAM LIBRARY...".
// With "" the process only forks.
func start(parent *Tracked, command string) *Tracked {
	p := new(Tracked)
	if parent != nil {
		p.PID = parent.PID + 1
		p.NoteFork(parent)
	}
	if words := strings.Fields(command); len(words) > 0 {
		program := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
		p.NoteExec()
		p.Executable = words[program]
		for _, file := range append(words[program:], procstate.VDSO) {
			p.NoteMapping(file)
		}
		p.NoteEnv([]byte(strings.Join(words[:program], "\x00")))
	}
	return p
}

const (
	bash    = "/bin/sh libc.so"
	mpiApp  = "/app /lib/libmpi.so.12"
	proxy   = "/bin/hydra_pmi_proxy libc.so"
	mpiexec = "/bin/mpiexec.hydra libc.so"
)

func TestRoles(t *testing.T) {
	for _, c := range []struct {
		name  string
		chain []string // from the root down
		want  string   // a letter for each: rank, key or neither
	}{
		{"a script's command", []string{bash, "/bin/ls libc.so"}, "k-"},
		{"an MPI program and its wrapper", []string{bash, bash, mpiApp}, "kkr"},
		{"a fork of a rank", []string{mpiApp, ""}, "r-"},
		{"a task with a rank variable", []string{"PMIX_RANK=1 " + bash, "PMIX_RANK=1 /bin/ls libc.so"}, "r-"},
		{"the first to have a variable", []string{bash, bash, "PMI_ID=1 " + bash}, "kkr"},
		{"a static program below a wrapper", []string{"PMI_RANK=1 " + bash, "PMI_RANK=1 /app"}, "rr"},
		{"a static command", []string{bash, "/app"}, "k-"},
		{"a proxy that has a variable itself", []string{"PMI_RANK=0 " + proxy, "PMI_RANK=3 " + bash}, "rr"},
		{"Slurm's variable, which all inherit", []string{bash, "SLURM_PROCID=0 " + bash}, "k-"},
		{"a proxy's helper, which inherits Slurm's variable", []string{"SLURM_PROCID=0 " + proxy, "SLURM_PROCID=0 " + bash}, "k-"},
		{"a launcher's helper outside Slurm", []string{bash, mpiexec, "/bin/ssh libc.so"}, "kk-"},
		{"a vendor's launcher", []string{bash, "/bin/mpiexec_mpt libc.so"}, "kk"},
		{"a longer name", []string{bash, "MY_PMI_RANK=1 " + bash}, "k-"},
	} {
		var chain []*Tracked
		var p *Tracked
		for _, command := range c.chain {
			p = start(p, command)
			chain = append(chain, p)
		}
		got := ""
		for _, p := range chain {
			got += map[[2]bool]string{{true, true}: "r", {false, true}: "k", {}: "-"}[[2]bool{p.IsRank(), p.IsKey()}]
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestOnlyAStaticProgramIsKnownByItsStack(t *testing.T) {
	for command, want := range map[string]bool{"/app": true, bash: false} {
		p := start(start(nil, bash), command)
		if p.NoteStack([]byte("\x01\x00PMI_RANK=7\x00")); p.IsRank() != want {
			t.Errorf("%s is a rank: %v", command, !want)
		}
	}
}

func TestChainOfForksIsBounded(t *testing.T) {
	p := start(nil, mpiexec)
	for range 3 * maxAncestors {
		p = start(p, "")
	}
	p = start(p, bash)
	if len(p.Ancestors) != maxAncestors || p.Ancestors[maxAncestors-1] != 0 || p.parent != nil || p.IsKey() || !p.BelowLauncher {
		t.Errorf("got %+v", p)
	}
}

func TestFirstAndLatestHandledSignalsStay(t *testing.T) {
	var kept, removed []int
	for signal := 1; signal <= 8; signal++ {
		rest, old := TrimHandled(kept)
		kept, removed = append(rest, signal), append(removed, old)
	}
	if !slices.Equal(kept, []int{1, 2, 5, 6, 7, 8}) || !slices.Equal(removed, []int{0, 0, 0, 0, 0, 0, 3, 4}) {
		t.Errorf("kept %v, removed %v", kept, removed)
	}
}

func TestEndings(t *testing.T) {
	const dropped, unseen = Class(-1), -1
	for _, c := range []struct {
		name, command   string
		status, handled int
		ran             time.Duration
		oom, late       bool // late means that the first faults have been kept already
		want            Class
		core            bool
	}{
		{name: "a command that succeeds", command: bash, ran: time.Hour, want: dropped},
		{name: "a command that survives a fault", command: bash, handled: signals.SEGV, want: dropped},
		{name: "a command that is not seen to end", command: bash, status: unseen, want: dropped},
		{name: "a short failure", command: bash, status: 1 << 8, want: classBrief},
		{name: "a long failure", command: bash, status: signals.TERM, ran: time.Second, want: classBystander, core: true},
		{name: "a crash", command: bash, status: signals.SEGV, want: classFirstFault, core: true},
		{name: "SIGQUIT", command: bash, status: signals.QUIT, want: classFirstFault, core: true},
		{name: "an exit from a fault's handler", command: bash, status: 1 << 8, handled: signals.SEGV, want: classFirstFault},
		{name: "a later crash", command: bash, status: signals.SEGV, late: true, want: classLaterFault, core: true},
		{name: "an OOM victim", command: bash, status: signals.KILL, oom: true, want: classFailed, core: true},
		{name: "a rank that finishes", command: "PMI_RANK=0 " + mpiApp, want: classFinished, core: true},
		{name: "a rank's later crash", command: mpiApp, status: signals.SEGV, late: true, want: classFailed, core: true},
		{name: "a rank that is not seen to end", command: mpiApp, status: unseen, want: classFailed},
	} {
		var r Retention[int]
		for i := 0; c.late && i < quotas[classFirstFault]; i++ {
			r.Add(i, classFirstFault)
		}
		p := start(start(nil, bash), c.command)
		p.End, p.OOMKilled = p.Start.Add(c.ran), c.oom
		if p.NoteHandled(c.handled); c.status != unseen {
			p.KeepsEnd(c.status == 0)
			p.Status = new(uint32(c.status))
		}
		got, keep := r.Classify(p)
		if !keep {
			got = dropped
		}
		if got != c.want || p.MayNeedCore() != c.core {
			t.Errorf("%s: class %d and core %v, want %d and %v", c.name, got, p.MayNeedCore(), c.want, c.core)
		}
	}
}

func TestEviction(t *testing.T) {
	var evicted []int
	r := Retention[int]{Drop: func(id int) { evicted = append(evicted, id) }}
	for id, c := range []Class{classFirstFault, classFailed, ClassRunning, classFinished, classBystander, classBrief, classBrief} {
		r.Add(id, c)
	}
	for r.Shrink() {
	}
	if !slices.Equal(evicted, []int{5, 6, 4, 3}) || r.Gap() != "" {
		t.Errorf("for room: evicted %v, gap %q", evicted, r.Gap())
	}
	evicted = nil
	for id := range quotas[classBrief] + 2 {
		r.Add(id, classBrief)
	}
	if !slices.Equal(evicted, []int{0, 1}) || !strings.HasPrefix(r.Gap(), "2 earlier processes") {
		t.Errorf("over the quota: evicted %v, gap %q", evicted, r.Gap())
	}
}

func TestRecordingsKeepTheirClassNumbers(t *testing.T) {
	got := []Class{classBrief, classLaterFault, classBystander, classFinished, classFailed, classFirstFault, ClassRunning}
	if !slices.Equal(got, []Class{0, 1, 2, 3, 4, 5, 6}) {
		t.Error(got)
	}
}
