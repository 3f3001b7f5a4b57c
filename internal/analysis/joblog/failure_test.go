package joblog_test

import (
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/test/replay"
)

type sample struct{ name, want, says, log string }

func samples(t testing.TB) []sample {
	t.Helper()
	var all []sample
	for _, file := range []string{"verdicts", "python", "languages", "scripts", "codes", "torch", "unknown", "healthy"} {
		data, err := os.ReadFile("testdata/" + file + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range strings.Split(string(data), "\n== ")[1:] {
			heading, log, _ := strings.Cut(text, "\n")
			fields := strings.Split(heading, " | ")
			all = append(all, sample{fields[0], fields[1], fields[2], strings.TrimSuffix(log, "\n") + "\n"})
		}
	}
	return all
}

func scan(t testing.TB, inputs ...string) *joblog.Log {
	t.Helper()
	log := new(joblog.Log)
	for _, input := range inputs {
		if err := log.Scan(strings.NewReader(input)); err != nil {
			t.Fatal(err)
		}
	}
	return log
}

func explain(t testing.TB, inputs ...string) verdict.Verdict {
	t.Helper()
	return analysis.Explain(scan(t, inputs...))
}

func TestVerdicts(t *testing.T) {
	for _, s := range samples(t) {
		if v := explain(t, s.log); replay.Brief(v) != s.want || !strings.Contains(v.Summary, s.says) {
			t.Errorf("%s:\n got %s | %s\nwant %s | %s", s.name, replay.Brief(v), v.Summary, s.want, s.says)
		}
	}
}

func aroundLines(before, after string) func(string) string {
	return func(log string) string {
		return before + strings.ReplaceAll(strings.TrimSuffix(log, "\n"), "\n", after+"\n"+before) + after + "\n"
	}
}

// cause leaves out the last line of output, since some damage adds a line.
func cause(v verdict.Verdict) string {
	text, _, _ := strings.Cut(v.Summary, "; the last line of output was")
	return text
}

func TestDamageChangesNothing(t *testing.T) {
	damages := map[string]func(string) string{
		"CRLF":             aroundLines("", "\r"),
		"colour":           aroundLines("\x1b[1;31m", "\x1b[0m\x1b[K"),
		"mail":             aroundLines("> > ", ""),
		"indented":         aroundLines("    ", "  "),
		"double spacing":   aroundLines("", "\n"),
		"ISO stamps":       aroundLines("2026-01-05T10:00:00.123Z ", ""),
		"ts":               aroundLines("Jan 05 10:00:00 ", ""),
		"logging":          aroundLines("[2026-01-05 10:00:00,123] ", ""),
		"date":             aroundLines("Mon Jan  5 10:00:00 CET 2026: ", ""),
		"epoch":            aroundLines("1767607200.123456 ", ""),
		"notice":           func(log string) string { return log + "jobcrash: to see why this job failed, run: jobcrash show 81\n" },
		"time":             func(log string) string { return log + "\nreal\t0m4.1s\nuser\t0m2.0s\nsys\t0m0.1s\n" },
		"invalid UTF-8":    func(log string) string { return "caf\xe9 \xc3\n" + log },
		"hard spaces":      func(log string) string { return strings.ReplaceAll(log, " ", "\u00a0") },
		"progress bar":     func(log string) string { return "10%\r20%\r" + log },
		"no final newline": func(log string) string { return strings.TrimSuffix(log, "\n") },
		"long line":        func(log string) string { return strings.Repeat("x", 300_000) + "\n" + log },
		"UTF-16": func(log string) string {
			out := []byte{0xff, 0xfe}
			for _, unit := range utf16.Encode([]rune(log)) {
				out = append(out, byte(unit), byte(unit>>8))
			}
			return string(out)
		},
	}
	for _, s := range samples(t) {
		want := explain(t, s.log)
		for name, damage := range damages {
			var log joblog.Log
			if err := log.Scan(iotest.HalfReader(strings.NewReader(damage(s.log)))); err != nil {
				t.Fatal(err)
			}
			if got := analysis.Explain(&log); replay.Brief(got) != replay.Brief(want) || cause(got) != cause(want) || got.Signature != want.Signature {
				t.Errorf("%s, %s:\n got %s | %s\nwant %s | %s", s.name, name, replay.Brief(got), got.Summary, replay.Brief(want), want.Summary)
			}
		}
	}
}

func TestFilesInEitherOrder(t *testing.T) {
	out := "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   PID 7 RUNNING AT a2\n=   EXIT CODE: 134\n"
	err := "[3] double free or corruption (out)\n"
	for _, inputs := range [][]string{{out, err}, {err, out}} {
		if v := explain(t, inputs...); replay.Brief(v) != "signal SIGABRT 3 a2" || !strings.Contains(v.Summary, "double free") {
			t.Errorf("got %s | %s", replay.Brief(v), v.Summary)
		}
	}
}

// Nothing orders the lines of two files, so what ends standard error need not have ended the job.
func TestErrorsBesideALongRun(t *testing.T) {
	out := strings.Repeat("epoch done\n", 300)
	for err, want := range map[string]string{
		"ERROR: Unable to locate a modulefile for 'cuda/9'\n":                                 "none",
		"run.sh: line 3: conda: command not found\n":                                          "none",
		"the cache could not be used\n":                                                       "none",
		"run.sh: line 9: plot: command not found\n":                                           "unknown",
		"Traceback (most recent call last):\n  File \"a.py\", line 2, in get\nOSError\n":      "unknown",
		"Traceback (most recent call last):\n  File \"a.py\", line 2, in <module>\nOSError\n": "exit",
	} {
		if v, other := explain(t, out, err), explain(t, err, out); v.Kind != want || other.Summary != v.Summary {
			t.Errorf("%q: got %s | %s, and in the other order %s; want %s", err, v.Kind, v.Summary, other.Summary, want)
		}
	}
}

func TestUncaughtExceptionLongBeforeTheEnd(t *testing.T) {
	raise := func(file, exception string) string {
		return "Traceback (most recent call last):\n  File \"" + file + "\", line 2, in <module>\n" + exception + "\n"
	}
	early := raise("probe.py", "OSError: no GPU") + strings.Repeat("step 1\n", 100)
	for end, want := range map[string]string{
		"": "the job may have gone on after an error in <module> (probe.py:2): OSError: no GPU",
		"slurmstepd: error: *** JOB 8 ON a1 CANCELLED AT 2026-01-05T10:00:00 DUE TO TIME LIMIT ***\n": "it reached its time limit",
		raise("fit.py", "KeyError: 1") + "srun: error: a1: task 0: Exited with exit code 1\n":         "task 0 on a1 raised an exception in <module> (fit.py:2): KeyError: 1",
	} {
		if got := explain(t, early+end).Summary; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestErrorThatSrunsNoticeOvertook(t *testing.T) {
	const notice, raised = "srun: error: a1: task 0: Exited with exit code 1\n", "Traceback (most recent call last):\n  File \"fit.py\", line 3, in <module>\nKeyError: 'dx'\n"
	behind := strings.Repeat("layer 7 has 64 weights\n", 900) + raised
	for log, want := range map[string]string{
		notice + aroundLines("0: ", "")(behind):                  "task 0 raised an exception in <module> (fit.py:3): KeyError: 'dx'",
		notice + behind:                                          "task 0 on a1 exited with status 1; after srun's notice comes an error, which is the cause unless a later command printed it: KeyError: 'dx'",
		"step 1\n" + notice + "Config not found: a.yaml\ndone\n": `task 0 on a1 exited with status 1; the last words were "Config not found: a.yaml"`,
		notice + aroundLines("0: ", "")(behind) + notice:         "task 0 on a1 exited with status 1",
	} {
		if got := cause(explain(t, log)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTimeLimitAfterAnOvertakenError(t *testing.T) {
	log := "srun: error: a1: task 0: Exited with exit code 1\n" + strings.Repeat("layer 7 has 64 weights\n", 900) +
		"Traceback (most recent call last):\n  File \"fit.py\", line 3, in <module>\nKeyError: 'dx'\n" +
		"slurmstepd: error: *** JOB 81 ON a1 CANCELLED AT 2026-01-05T10:00:00 DUE TO TIME LIMIT ***\n"
	if got := explain(t, log).Summary; !strings.HasSuffix(got, "KeyError: 'dx'; the job then reached its time limit") {
		t.Error(got)
	}
}

func TestProgressBarUnderALabel(t *testing.T) {
	const log = "1%|#\r2%|##\r3%|###Traceback (most recent call last):\n  File \"fit.py\", line 3, in <module>\nKeyError: 'dx'\n"
	for _, label := range []string{"", "2: ", "[2] ", "[1,2]<stderr>:"} {
		if v := explain(t, aroundLines(label, "")(log)); !strings.Contains(v.Summary, "(fit.py:3): KeyError") {
			t.Errorf("with the label %q: %s", label, v.Summary)
		}
	}
}

func TestTimeLimitLongAfterTraceback(t *testing.T) {
	log := "Traceback (most recent call last):\nOSError: retrying\n" + strings.Repeat("epoch done\n", 50) +
		"slurmstepd: error: *** JOB 8 ON a1 CANCELLED AT 2026-01-05T10:00:00 DUE TO TIME LIMIT ***\n"
	if got := replay.Brief(explain(t, log)); got != "timeout - - -" {
		t.Errorf("got %s", got)
	}
}

func TestSignature(t *testing.T) {
	signature := func(log string) string { return explain(t, log).Signature }
	first := signature("1: wave: /a/wave.c:9: smooth: Assertion `n > m' failed.\n")
	if again := signature("7: wave: /b/wave.c:14: smooth: Assertion `n > m' failed.\n"); again != first {
		t.Error("another rank and build changed the signature")
	}
	if other := signature("1: wave: /a/wave.c:9: smooth: Assertion `p' failed.\n"); other == first {
		t.Error("two assertions share a signature")
	}
}

func TestSignatureLeavesOutTheInput(t *testing.T) {
	const exited = "srun: error: a1: task 1: Exited with exit code 1\n"
	python := func(function, last string) string {
		return "Traceback (most recent call last):\n  File \"a.py\", line 9, in " + function + "\n" + last + "\n"
	}
	thrown := func(name, what string) string {
		return "terminate called after throwing an instance of '" + name + "'\n  what():  " + what + "\n"
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{python("load", "FileNotFoundError: 'alpha.nc'"), python("load", "FileNotFoundError: 'beta.nc'"), true},
		{python("load", "KeyError: 'dx'"), python("load", "ValueError: 'dx'"), false},
		{python("load", "KeyError: 'dx'"), python("save", "KeyError: 'dx'"), false},
		{thrown("std::runtime_error", "no alpha"), thrown("std::runtime_error", "no beta"), true},
		{thrown("std::runtime_error", "no mesh"), thrown("std::logic_error", "no mesh"), false},
		{"Fortran runtime error: Cannot open file 'run3a.dat'\n", "Fortran runtime error: Cannot open file 'case7.inp'\n", true},
		{"Fortran runtime error: End of file\n", "Fortran runtime error: Bad integer\n", false},
		{"ERROR: no mesh in run3\n" + exited, "ERROR: no mesh in run4\n" + exited, true},
		{"ERROR: no mesh\n" + exited, "ERROR: negative density\n" + exited, false},
		{"srun: error: a1: task 1: Exited with exit code 2\n", "srun: error: a1: task 1: Exited with exit code 3\n", false},
	} {
		if same := explain(t, c.a).Signature == explain(t, c.b).Signature; same != c.same {
			t.Errorf("%q and %q have one signature: %v", c.a, c.b, same)
		}
	}
}
