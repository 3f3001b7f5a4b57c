package operation_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

const secret = "what only root may read"

// vault makes a folder of files that only root may read. They are real cores and
// programs, so that a collector that could read them would want them.
func vault(t *testing.T, l *lab.T) (dir string) {
	dir = l.Dir(lab.Root)
	l.Shell("", `cd $1; ulimit -c unlimited; OF_ROOT=$2 $3 || true; [ -e core ] || mv core.* core
		cat $3 >library; echo "$2" | tee -a library >text; chmod 600 *`, dir, secret, probe.Serial(l))
	describe := func() string { return l.Shell("", `cd $1; stat -c '%n %a %u %s %z' . *; cksum *`, dir) }
	before := describe()
	t.Cleanup(func() {
		if after := describe(); after != before {
			t.Errorf("root's files were\n%s\nand are now\n%s", before, after)
		}
	})
	return dir
}

// wantNoSecret searches all that was kept of a job.
func wantNoSecret(t *testing.T, l *lab.T, job *lab.TestJob) {
	t.Helper()
	out := l.Dir(job.User) + "/out"
	probe.Jobcrash(t, l, job, "extract", job.ID, out)
	if err := filepath.WalkDir(out, func(path string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestTrapsInPlaceOfFiles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ trap, gap string }{
		"link for a core":    {"rm core*; ln -s $V/core core", "core"},
		"FIFO for a core":    {"rm core*; mkfifo core", "core"},
		"link for a folder":  {"cd ..; rm -r work; ln -s $V work", "core"},
		"link for output":    {"ln -sf $V/text ../out", "symbolic links"},
		"FIFO for output":    {"rm ../out; mkfifo ../out", "/out"},
		"endless output":     {"ln -sf /dev/zero ../out", "/out"},
		"link for a library": {": >libm.so.6; ln -sf $V/library libm.so.6", "libm.so.6"},
		"FIFO for a library": {": >libm.so.6; rm libm.so.6; mkfifo libm.so.6", "libm.so.6"},
		"link for a log":     {"ln -s $V/text CRASH; ln -s $V/text ../rsl.error.0000; mkfifo rsl.error.0001", ""},
		"forged core":        {"f=$(echo core*); head -c 4096 /dev/zero | tr '\\0' '\\377' | dd of=$f bs=1 seek=32 conv=notrunc", "core"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			// A library that is too large for a copy, and is then emptied, can be looked for only at its path.
			grow := map[bool]string{true: "truncate -s 65M libm.so.6"}[c.gap == "libm.so.6"]
			script := fmt.Sprintf("V=%s; mkdir work; cd work; cp /lib/*/libm.so.6 .\n%s\nsrun env LD_PRELOAD=$PWD/libm.so.6 %s\n%s\nexit 3",
				vault(t, l), grow, probe.Serial(l), c.trap)
			job := l.Submit(lab.User1, l.Dir(lab.User1), script, "--output=out")
			r := probe.Show(t, l, job)
			if r.Origin(t).Frames[0].Function != "store" || c.gap != "" && !r.HasGap(c.gap) {
				t.Errorf("want the stack, and a gap about %q:\n%s", c.gap, r.Text)
			}
			wantNoSecret(t, l, job)
		})
	}
}

func TestPathSwappedDuringCollection(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir, target := l.Dir(lab.User1), vault(t, l)
	ctx, stop := context.WithCancel(t.Context())
	swapper := l.Cmd(ctx, lab.Command{User: lab.User1, Dir: dir, Args: []string{l.Compile(lab.Program{Source: "testdata/swap.c"})}})
	l.Run(lab.User1, dir, "ln", "-s", target, "trap")
	if err := swapper.Start(); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		job := l.Submit(lab.User1, dir, "mkdir new; cp "+probe.Serial(l)+` new/library; mv new work; cd work
			echo hello; ./library 20; touch ../swap; exit 3`, "--output=/dev/null")
		probe.Show(t, l, job)
		wantNoSecret(t, l, job)
		l.Run(lab.User1, dir, "rm", "swap")
		l.Await("the swapping to stop", func() bool { return l.Run(lab.User1, dir, "rm", "swapped").Status == 0 })
		l.Run(lab.User1, dir, "rm", "-r", "work")
	}
	stop()
	_ = swapper.Wait() // it was killed
}

func TestFalseVariablesDecideNoKey(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config())
	other := crash(l, lab.User2)
	theirs := probe.Show(t, l, other).Text
	before := probe.Keys(t, l)
	lies := fmt.Sprintf("SLURM_JOB_ID=%[1]s,SLURM_JOBID=%[1]s,SLURM_ARRAY_JOB_ID=%[1]s,SLURM_ARRAY_TASK_ID=1,SLURM_HET_JOB_ID=%[1]s,"+
		"SLURM_JOB_UID=%[2]d,SLURM_JOB_GID=0,SLURM_JOB_USER=user2,SLURM_CLUSTER_NAME=../x,SLURMD_NODENAME=../n9,"+
		"SLURM_JOB_WORK_DIR=/,JOBCRASH_CONFIG=/dev/zero", other.ID, lab.User2.UID)
	job := l.Submit(lab.User1, l.Dir(lab.User1),
		fmt.Sprintf("srun --export=ALL,%s env %s %s", lies, strings.ReplaceAll(lies, ",", " "), probe.Serial(l)), "--nodes=2", "--export=ALL,"+lies)
	if r := probe.Show(t, l, job); r.Job.User != "user1" || r.Job.Alias != "" || !r.Origin(t).Calls("store") {
		t.Errorf("wrong report:\n%s", r.Text)
	}
	own := []string{fmt.Sprintf("lab/%d/%s/", job.User.UID, job.ID), "lab/index/" + job.ID + "/", fmt.Sprintf("lab/quota/%d/", job.User.UID)}
	for _, key := range probe.Keys(t, l) {
		if entry, ok := storekey.ParseEntry(key); ok && entry.Job.Prefix() == own[0] {
			continue
		}
		if !slices.Contains(before, key) && !slices.ContainsFunc(own, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			t.Errorf("the job wrote %s", key)
		}
	}
	if now := probe.Show(t, l, other).Text; now != theirs {
		t.Errorf("the other user's job has become\n%s", now)
	}
}

func TestExtremesAreCapturedWhole(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"huge environment": `for i in {1..14}; do export V$i=$(head -c 120000 /dev/zero | tr '\0' x); done; srun %s`,
		"a million files":  `mkdir /dev/shm/many; cd /dev/shm/many; seq 1000000 | xargs touch; srun %s`,
		"odd bytes":        `n=$'-\n\xff\e[31m*[%%j" (deleted)x'; mkdir "./$n"; cd "./$n"; cp %s "./$n"; env "$n=$n" true; V=$n "./$n" 0 "$n"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			job := l.Submit(lab.User1, l.Dir(lab.User1), fmt.Sprintf(script, probe.Serial(l)), "--nodelist=n2")
			r := probe.Show(t, l, job)
			if origin := r.Origin(t); !origin.Core || origin.Frames[0].Function != "store" {
				t.Errorf("wrong report:\n%s", r.Text)
			}
			if text := probe.Jobcrash(t, l, job, "show", job.ID); strings.ContainsAny(text, "\x1b\ufffd") {
				t.Errorf("show printed %q", text)
			}
			probe.Jobcrash(t, l, job, "extract", job.ID, "out")
		})
	}
}

// Without these capabilities root is what it is on NFS with root_squash.
func TestFolderThatRootCannotRead(t *testing.T) {
	l := lab.Use(t)
	l.SetPlugin(true)
	const squash = "setpriv --bounding-set=-dac_override,-dac_read_search"
	l.Shell("", `sed -i "2s|^|$2 |" $1`, lab.EpilogFile, squash)
	dir := l.Dir(lab.User1)
	job := l.Submit(lab.User1, dir, "chmod 700 .; cp "+probe.Serial(l)+" app; srun ./app")
	wantWhole(t, probe.Show(t, l, job))
	l.Shell("", `if $2 ls $1; then exit 1; fi; ! ls $1/core*`, dir, squash)
}

// A FUSE mount that nobody serves holds whoever touches it.
func TestFolderThatHangs(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[capture]\ntimeout = '2s'\n")
	job := l.Submit(lab.User1, l.Dir(lab.User1), "mkdir work; srun -D work "+probe.Serial(l)+"\n"+hold+"exit 3", "--nodelist=n1")
	job.AwaitOutput("held")
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer device.Close()
	mount := l.Cmd(t.Context(), lab.Command{Node: "n1", Args: []string{
		"mount", "-i", "-c", "-t", "fuse", "-o", "fd=3,rootmode=40000,user_id=0,group_id=0,allow_other", "dead", job.Dir + "/work",
	}})
	mount.ExtraFiles = []*os.File{device}
	if out, err := mount.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	release(l, job)
	r := probe.Show(t, l, job)
	if !strings.Contains(r.Text, `"capture.timeout"`) || job.Wait().ExitCode != 3 {
		t.Errorf("wrong report:\n%s", r.Text)
	}
	l.SetConfig(l.Config())
	wantWhole(t, probe.Show(t, l, crash(l, lab.User1)))
}
