// Package doctor_test breaks each part of a node's set-up, and sees doctor name it.
package doctor_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/site/doctor"
	"github.com/jobcrash/jobcrash/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

// prelude gives a script its own copies of the configuration, in the folder $D.
const prelude = `
	D=$PWD PREFIX=` + lab.Prefix + ` PLUGIN=` + lab.Prefix + `/lib/jobcrash/spank_jobcrash.so
	cp /etc/slurm/* /etc/jobcrash/* .
	sed -i "s|/etc/slurm|$D|; s|/etc/jobcrash|$D|; s|` + lab.NodeSpool + `|$D/spool|" slurm.conf plugstack.conf epilog jobcrash.toml
	chmod 600 credentials
	sed -i '/^.capture.$/,$d' jobcrash.toml
	export SLURM_CONF=$D/slurm.conf JOBCRASH_CONFIG=$D/jobcrash.toml
	# A file is laid over the setting, for this script alone. The kernel's own is unchanged.
	kernel() { echo "$2" >"$1"; mount --bind "$1" "/proc/sys/kernel/$1"; }
	kernel core_pattern core.%p
	own_prefix() { cp -R $PREFIX prefix; sed -i "s|$PREFIX|$D/prefix|" plugstack.conf; PLUGIN=$D/prefix/lib/jobcrash/spank_jobcrash.so; }
`

// script runs as root on n1, with mounts of its own.
func script(l *lab.T, text string) lab.Output {
	return l.Exec(lab.Command{Node: "n1", Dir: l.Dir(lab.Root), Args: []string{"unshare", "--mount", "bash", "-ec", prelude + text}})
}

// examine runs doctor after a script, which may set RUN to a wrapper.
func examine(t *testing.T, l *lab.T, text string) report {
	t.Helper()
	return parse(t, script(l, text+"\n$RUN jobcrash doctor --json"))
}

type report struct {
	doctor.Report
	stderr string
}

// parse also checks what holds of every report.
func parse(t *testing.T, out lab.Output) report {
	t.Helper()
	r := report{stderr: out.Stderr}
	if err := json.Unmarshal([]byte(out.Stdout), &r.Report); err != nil || r.Schema != 1 {
		t.Fatalf("%v: %+v", err, out)
	}
	status := 0
	for _, c := range r.Checks {
		if c.Status == doctor.Fail {
			status = 1
		}
		if faulty := c.Status == doctor.Fail || c.Status == doctor.Warn; c.Message == "" || faulty != (c.Fix != "") {
			t.Errorf("each check needs a message, and each fault a fix: %+v", c)
		}
	}
	if out.Status != status || r.OK != (status == 0) {
		t.Errorf("the exit status or ok does not follow the checks: %+v", out)
	}
	return r
}

// want takes a status and a check's id, and words from its message or fix, as in "fail spool: mode 0777".
func (r report) want(t *testing.T, expected string) {
	t.Helper()
	head, text, _ := strings.Cut(expected, ": ")
	if !slices.ContainsFunc(r.Checks, func(c doctor.Result) bool {
		return string(c.Status)+" "+c.ID == head && strings.Contains(c.Message+"\n"+c.Fix, text)
	}) {
		var all strings.Builder
		for _, c := range r.Checks {
			c.Print(&all)
		}
		t.Errorf("want %s, but got:\n%s%s", expected, &all, r.stderr)
	}
}

// fault is a script that breaks something, and what doctor must then say.
type fault struct{ name, script, want string }

func run(t *testing.T, faults []fault) {
	t.Parallel()
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			examine(t, lab.Use(t), f.script).want(t, f.want)
		})
	}
}
