package script

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// In each script `cat absent` fails. Where its use says whether the script ends with
// that status, bash is asked too.
var uses = []struct {
	script string
	want   Call
}{
	{"cat absent", Call{1, Fatal}},
	{"cat absent\necho done", Call{1, Ignored}},
	{"set -e\n\ncat absent\necho done", Call{3, Fatal}},
	{"set -euo pipefail\ncat absent | sort\necho done", Call{2, Fatal}},
	{"set -o errexit\ncat absent | sort\necho done", Call{2, Ignored}},
	{"set -e\nset +e\ncat absent\necho done", Call{3, Ignored}},
	{"(set -e)\ncat absent\necho done", Call{2, Ignored}},
	{"set -e\nif cat absent; then echo yes; fi", Call{2, Tested}},
	{"set -e\nwhile cat absent; do :; done", Call{2, Tested}},
	{"set -e\n! cat absent\necho done", Call{2, Tested}},
	{"set -e\ncat absent || true", Call{2, Tested}},
	{"cat absent || cat /dev/null || exit 1", Call{1, Tested}},
	{"cat absent\nif [ $? -ne 0 ]; then echo never mind; fi", Call{1, Tested}},
	{"set -e\ncat absent && echo yes\necho done", Call{2, Ignored}},
	{"cd /\ncat absent && echo yes", Call{2, Fatal}},
	{"cat absent || exit 1\necho done", Call{1, Guarded}},
	{"cat absent || { echo no; exit 1; }\necho done", Call{1, Guarded}},
	{"die() { echo $1; exit 1; }\ncat absent || die no\necho done", Call{2, Guarded}},
	{"if ! cat absent; then\n echo no\n exit 1\nfi\necho done", Call{1, Guarded}},
	{"if cat absent; then echo yes; else exit 1; fi\necho done", Call{1, Guarded}},
	{"cat absent\nif [[ $? != 0 ]]; then exit 1; fi\necho done", Call{1, Guarded}},
	{"cat absent\nstatus=$?\ndate\nexit $status", Call{1, Saved}},
	{"cat absent || status=$?\nexit $status", Call{1, Saved}},
	{"cat absent\nexit", Call{1, Saved}},
	{"cat absent &\nwait $!", Call{1, Saved}},
	{"set -e\ntext=$(cat absent)\necho done", Call{2, Fatal}},
	{"set -e\necho $(cat absent)", Call{2, Ignored}},
	{"set -e\nexport text=$(cat absent)", Call{2, Ignored}},
	{"set -e\nload() {\n cat \"$1\"\n echo loaded\n}\nload absent", Call{3, Fatal}},
	{"set -e\nload() {\n cat \"$1\"\n echo loaded\n}\nif load absent; then :; fi", Call{3, Tested}},
	{"set -e\nfor f in absent; do\n time cat $f\ndone\necho done", Call{3, Fatal}},
	{"set -e\ncase a in\n a) (cd /; LC_ALL=C /bin/cat 'absent') ;;\nesac\necho done", Call{3, Fatal}},
	{"set -e\nenv A=1 nice -n 5 cat \\\n  $none absent >/dev/null\necho done", Call{2, Fatal}},
	{"set -e\ntool=cat\n$tool absent\necho done", Call{3, Fatal}},
	{"set -e\ncat /dev/null\ncat absen*t 2>&1\necho done", Call{3, Fatal}},
	{"set -e\na=/dev/null b=absent\ncat $a\ncat $b", Call{0, Fatal}},
	{"set -e\nif cat absent; then :; fi\ncat absent", Call{0, SometimesTested}},
	{"for i in 1 2; do cat absent && break; done\necho done", Call{1, Tested}},
	{"cat absent && found=1\necho done", Call{1, Tested}},
	{"cat absent\nrc=$?\nif [ $rc -ne 0 ]; then cat /dev/null; fi", Call{1, Tested}},
	{"cat absent &\nwait", Call{1, Ignored}},
	{"cat absent\necho it gave $?", Call{1, Ignored}},
	{"if [ -n \"$STRICT\" ]; then set -e; fi\ncat absent\necho done", Call{2, Ignored}},
	{"cat absent\nif [ $? -eq 1 ]; then exit 1; fi", Call{1, Saved}},
	{"set -e\ncat absent\n)", Call{2, Fatal}},
	{"echo cat absent", Call{}},
	{"for i in 1 2; do\n cat absent\n rc=$?\n [ $rc -eq 0 ] && break\ndone\necho done", Call{2, Tested}},
	{"for i in 1 2; do\n cat absent\n (($? == 0)) && break\ndone\necho done", Call{2, Tested}},
	{"rc=1\nwhile [[ $rc != 0 && $((n++)) -lt 2 ]]; do\n cat absent\n rc=$?\ndone\necho done", Call{3, Tested}},
	{"retry() { for i in 1 2; do \"$@\" && return; done; }\nretry cat absent\necho done", Call{2, Tested}},
	{"set -e\nlogged() { echo $1; shift; \"$@\"; }\nlogged one cat /dev/null\nlogged two cat absent\necho done", Call{4, Fatal}},
	{"trap 'echo failed; exit 1' ERR\ncat absent\necho done", Call{2, Fatal}},
	{"stop() { rc=$?; echo failed; exit $rc; }\ntrap stop ERR\ncat absent\necho done", Call{3, Fatal}},
	{"trap 'echo failed' ERR\ncat absent\necho done", Call{2, Ignored}},
	{"set -e\ntrap 'cat absent || true' EXIT\necho done", Call{2, Tested}},
	{"set -e\ntrap \"cd $PWD\n cat absent\" EXIT\necho done", Call{3, Trapped}},
	{"set -e\ntidy() {\n cat absent\n}\ntrap tidy EXIT\necho done", Call{3, Trapped}},
	{"again() { cat absent || again; }\nexit 0\nagain", Call{1, Tested}},
}

func TestUseOfAStatus(t *testing.T) {
	for _, c := range uses {
		if got := Parse([]byte(c.script), nil).Find([]string{"cat", "absent"}); got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.script, got, c.want)
		}
		if c.want.Use == Unknown {
			continue
		}
		bash := exec.Command("bash", "-c", c.script)
		bash.Dir = t.TempDir()
		if err := bash.Run(); (err != nil) != (c.want.Use >= Saved) {
			t.Errorf("%q: bash ended with %v, which use %d does not allow", c.script, err, c.want.Use)
		}
	}
}

func TestOptionsAndInterpreters(t *testing.T) {
	s := Parse([]byte("./train.py --fast\npython fit.py\necho done"), []string{"-eu"})
	for line, args := range map[int]string{1: "/usr/bin/python3 -u ./train.py --fast", 2: "/opt/envs/a/bin/python fit.py"} {
		if got := s.Find(strings.Fields(args)); got != (Call{line, Fatal}) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestHiddenSecretsAreWords(t *testing.T) {
	s := Parse([]byte("export KEY=<redacted>\nlogin --password <redacted>\nfit url=a:<redacted>@b || true"), nil)
	for args, want := range map[string]Call{"login --password <redacted>": {2, Ignored}, "fit url=<redacted>": {3, Tested}} {
		if got := s.Find(strings.Fields(args)); got != want {
			t.Errorf("%s: got %+v, want %+v", args, got, want)
		}
	}
}

func TestLineOfAStep(t *testing.T) {
	for script, want := range map[string]Call{
		"srun ./check mesh || true":                                         {1, Tested},
		"srun -N2 -n 4 --mem 1G --label $dir/check mesh\necho done":         {1, Ignored},
		"if timeout 60 /opt/bin/srun $flags check \"$file\"; then :; fi":    {1, Tested},
		"$launch ./check mesh || true":                                      {1, Tested},
		"retry() { \"$@\" || \"$@\" || :; }\nretry srun ./check mesh":       {2, Tested},
		"srun -n2 $program || true":                                         {1, Tested},
		"srun $other || true\nsrun ./check mesh\necho done":                 {2, Ignored},
		"srun ./check mesh || true\nsrun ./check mesh\necho done":           {0, SometimesTested},
		"srun -n2 ./other $file || true\nbash steps.sh":                     {},
		"srun ./other check mesh || true\n./check mesh || true\n$a $b || :": {},
	} {
		if got := Parse([]byte(script), nil).FindStep([]string{"/work/check", "mesh"}); got != want {
			t.Errorf("%q: got %+v, want %+v", script, got, want)
		}
	}
}

func TestExitLine(t *testing.T) {
	for _, c := range []struct {
		script       string
		status, want int
	}{
		{"echo no\nexit 5", 5, 2},
		{"[ -f a ] || exit 1\necho done", 1, 1},
		{"[ -f a ] || exit 1\n[ -f b ]", 1, 0},
		{"set -e\ncd a\nexit 1", 1, 0},
		{"[ -f a ] || exit 5\nexit 5", 5, 0},
		{"[ -f a ] || exit 5\nexit $code", 5, 0},
		{"die() { echo \"$1\"; exit 5; }\n[ -f a ] || die no\necho done", 5, 2},
		{"die() { echo \"$1\"; exit 5; }\n[ -f a ] || die no\ndie again", 5, 0},
		{"trap 'exit 5' TERM\n[ -f a ] || exit 5", 5, 0},
	} {
		if got := Parse([]byte(c.script), nil).ExitLine(c.status); got != c.want {
			t.Errorf("%q: got line %d, want %d", c.script, got, c.want)
		}
	}
}

func TestHostileScripts(t *testing.T) {
	var fanOut strings.Builder
	for i := range 200 {
		fmt.Fprintf(&fanOut, "f%d() { f%d; f%[2]d || f%[2]d; }\n", i, i+1)
	}
	for name, text := range map[string]string{
		"deep":    strings.Repeat("( ", 100_000),
		"nested":  strings.Repeat("if a; then ", 10_000) + "b" + strings.Repeat("; fi", 10_000),
		"chain":   strings.Repeat("a || ", 40_000) + "b",
		"prefix":  "env" + strings.Repeat(" a", 100_000),
		"traps":   strings.Repeat("trap 'trap a 0' 0\n", 14_000),
		"fan-out": fanOut.String() + "f0",
		"large":   strings.Repeat("cat absent\n", MaxSize),
		"binary":  "\x7fELF\x00\xff(",
	} {
		if got := Parse([]byte(text), nil).Find([]string{"cat", "absent"}); got != (Call{}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
