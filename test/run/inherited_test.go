package run_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/test/lab"
)

// No shell stands between the caller and the command here, as it would change some of this itself.
func TestCommandInheritsWhatItsCallerSet(t *testing.T) {
	t.Parallel()
	const (
		signals = ` grep -E '^Sig(Blk|Ign)' /proc/self/status`
		twice   = `python3 -c '
import ctypes, shutil, sys
strings = lambda words: (ctypes.c_char_p * (len(words) + 1))(*[w.encode() for w in words])
ctypes.CDLL(None).execve(shutil.which(sys.argv[1]).encode(), strings(sys.argv[1:]), strings(["A=1", "A=2", "bare"]))'`
	)
	for name, c := range map[string]struct{ caller, command string }{
		"trap":                {"trap '' USR1 PIPE;", signals},
		"all ignored":         {"env --ignore-signal", signals},
		"all blocked":         {"env --block-signal", signals},
		"some of each":        {"env --ignore-signal=TERM,RTMIN+3 --block-signal=INT,SEGV,URG,PROF", signals},
		"limits":              {"ulimit -Sn 100 -Ss 4000 -Sc 7;", " cat /proc/self/limits"},
		"a name twice":        {twice, " env"},
		"read-only directory": {"cd /usr;", " pwd"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			if diff := cmp.Diff(s.want(c.caller+c.command, 0), s.run(c.caller+" jobcrash run --"+c.command)); diff != "" {
				t.Errorf("bare (-) and under run (+):\n%s", diff)
			}
		})
	}
}

func TestStatusSurvivesAnIgnoredSIGCHLD(t *testing.T) {
	t.Parallel()
	newShell(t).want("env --ignore-signal=CHLD jobcrash run -- sh -c 'exit 3'", 3, "exited with status 3")
}

func TestIgnoredSignalEndsNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want(await+`trap '' USR1 TERM PIPE; jobcrash run -- sh -c 'touch ready; until [ -e go ]; do sleep 0.02; done; kill -PIPE $$; echo lived' &
		await '[ -e ready ]'; kill -USR1 $!; kill -TERM $!; touch go; wait $!`, 0, "lived")
}

func TestSignalsArriveOnce(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]string{"to jobcrash": "$!", "to its group": "-$!"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			// The last signal is passed on after any copy of the first.
			s.want(await+`set -m; jobcrash run -- `+s.Compile(lab.Program{Source: "testdata/counts.c"})+` &
				await '[ -e ready ]'; kill -RTMIN -- `+target+`; await '[ -e got ]'; kill -RTMIN+1 $!; wait $!`, 0, "signals: 1\n")
		})
	}
}

func TestEverySignalIsPassedOn(t *testing.T) {
	t.Parallel()
	newShell(t).want(await+`set -m; for s in PIPE PROF XFSZ WINCH URG CONT TSTP; do
		jobcrash run -- sh -c "trap 'echo got $s; exit' $s; touch $s; while :; do sleep 0.02; done" &
		await "[ -e $s ]"; kill -$s $!; wait $!; done`, 0, "got PIPE", "got PROF", "got XFSZ", "got WINCH", "got URG", "got CONT", "got TSTP")
}

func TestCallerSeesTheCommandStopAndGoOn(t *testing.T) {
	t.Parallel()
	for _, continued := range []string{"$!", "$(cat pid)"} {
		newShell(t).want(await+`jobcrash run -- sh -c 'echo $$ >pid; kill -STOP $$; echo went on' &
			await 'grep -q ") T" /proc/$!/stat'; kill -CONT `+continued+`; wait $!`, 0, "went on")
	}
}

// run starts its tracer first of all. A configuration that is a FIFO then holds run up, while the test acts on the tracer.
func TestTroubleBeforeTheCommandStarts(t *testing.T) {
	t.Parallel()
	const begin = await + `set -m; mkfifo config; jobcrash run --config config -- sh -c 'exit 3' &
		find() { for tracer in $(pgrep -xf '[^ ]*jobcrash run-stage'); do [ /proc/$tracer/cwd -ef . ] && return; done; false; }; await find; `
	newShell(t).want(begin+`kill -KILL $tracer; await '[ ! -e /proc/$tracer/cwd ]'; : >config; wait $!`, 3, "the command runs untraced")

	s := newShell(t)
	out := s.want(begin+`kill -STOP $tracer; : >config; await 'pgrep -P $! run-monitor'; kill -TERM -- -$!; kill -CONT $tracer; wait $!`, 143)
	if strings.Contains(out.Stderr, "traced") || len(s.files()) != 1 {
		t.Errorf("a command that a signal ended before its start left %q: %+v", s.files(), out)
	}
}
