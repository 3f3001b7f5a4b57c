package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestUploadDeliversWhatTheStoreMissed(t *testing.T) {
	for name, breakStore := range map[string]func(*lab.T) (mend func() error){
		"down": func(l *lab.T) func() error {
			l.S3.Stop()
			return l.S3.Restart
		},
		"refusing": func(l *lab.T) func() error {
			l.SetConfig(strings.Replace(l.Config(), "s3://", "s3://no-such-", 1))
			return func() error { return l.Cluster.SetConfig(l.Config()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Use(t)
			mend := breakStore(l)
			job := l.Submit(lab.User1, l.Dir(lab.User1), "srun "+probe.Serial(l), "--nodelist=n1")
			if end := job.Wait(); end.ExitCode != 139 && end.Signal != 11 {
				t.Errorf("the job ended as %+v", end)
			}
			l.Await("the failure to be logged", func() bool { return strings.Contains(l.EpilogLog("n1"), `try again" job=`+job.ID+" ") })
			upload := lab.Command{Node: "n1", Args: []string{"jobcrash", "upload"}}
			if out := l.Exec(upload); out.Status != 1 || !strings.Contains(out.Stderr, "stays in") {
				t.Errorf("upload to a broken store: %+v", out)
			}
			if err := mend(); err != nil {
				t.Fatal(err)
			}
			if out := l.Exec(upload); out.Status != 0 {
				t.Fatalf("upload: %+v", out)
			}
			if r := probe.Show(t, l, job); !r.Origin(t).Core || len(r.Gaps) > 0 {
				t.Errorf("something was lost:\n%s", r.Text)
			}
		})
	}
}

func TestBadConfigurationHarmsNoJob(t *testing.T) {
	for name, c := range map[string]struct{ text, complaint string }{
		"wrong value": {"store = 'ftp://x'\n", "store"},
		"not TOML":    {"spool = \n", ":1"},
		"missing":     {"", "does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Use(t)
			if l.SetConfig(c.text); c.text == "" {
				if err := os.Remove(lab.ConfigFile); err != nil {
					t.Fatal(err)
				}
			}
			slurmd, epilog := len(l.SlurmdLog("n1")), len(l.EpilogLog("n1"))
			job := l.Submit(lab.User1, l.Dir(lab.User1), "srun sh -c 'ulimit -c'; exit 3", "--nodelist=n1")
			if end := job.Wait(); end.ExitCode != 3 || job.Output() != "0\n" {
				t.Errorf("the job ended as %+v and printed %q", end, job.Output())
			}
			wantText(t, "slurmd's log", l.SlurmdLog("n1")[slurmd:], lab.ConfigFile, c.complaint)
			wantText(t, "the epilog's log", l.EpilogLog("n1")[epilog:], lab.ConfigFile, c.complaint)
			wantText(t, "the CLI", l.Run(lab.User1, job.Dir, "jobcrash", "list").Stderr, lab.ConfigFile, c.complaint)
		})
	}
}

func TestUnknownKeyIsReportedAndCaptureGoesOn(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig("spoool = '/x'\n" + l.Config())
	job := l.Submit(lab.User1, l.Dir(lab.User1), probe.Serial(l), "--nodelist=n1")
	probe.Show(t, l, job).Origin(t)
	wantText(t, "the epilog's log", l.EpilogLog("n1"), "spoool")
	wantText(t, "the CLI", l.Run(lab.User1, job.Dir, "jobcrash", "list").Stderr, "spoool")
}

func TestJobLimitIsAGapAndNothingToWaitFor(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "\n[upload]\njob_limit = 1\n")
	job := l.Submit(lab.User1, l.Dir(lab.User1), "mkdir a b; srun -D a "+probe.Serial(l)+"; srun -D b "+probe.Serial(l))
	if r := probe.Show(t, l, job); !r.Origin(t).Core || !r.HasGap("cores (1): left out by upload.job_limit") {
		t.Errorf("wrong report:\n%s", r.Text)
	}
	probe.Jobcrash(t, l, job, "fetch", "--wait=10h", job.ID)
}

func TestDirectoryAsStore(t *testing.T) {
	l := lab.Use(t)
	store := filepath.Join(filepath.Dir(l.Dir(lab.User1)), "store")
	l.SetConfig("spool = '" + lab.NodeSpool + "'\nstore = 'file://" + store + "'\n")
	job := l.Submit(lab.User1, l.Dir(lab.User1), probe.Serial(l))
	if r := probe.Show(t, l, job); !r.Origin(t).Core {
		t.Errorf("no core:\n%s", r.Text)
	}
	probe.Jobcrash(t, l, job, "verify", job.ID)
	if out := l.Run(lab.User2, "/", "jobcrash", "show", job.ID); out.Status != 1 || !strings.Contains(out.Stderr, "not in the store") {
		t.Errorf("another user got %+v", out)
	}
}
