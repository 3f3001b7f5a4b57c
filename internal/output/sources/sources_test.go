package sources_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/output/sources"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// home makes a home folder with these files, all older than the job, and works in its folder project.
func home(t *testing.T, files map[string]string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err, os.Mkdir(dir+"/project", 0o700))
	for name, text := range files {
		path, before := filepath.Join(dir, name), madeup.Start.Add(-time.Hour)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, before, before))
	}
	t.Setenv("HOME", dir)
	t.Chdir(dir + "/project")
	return dir
}

// naming returns a job that ran in dir, and whose Python frames name these paths.
func naming(t *testing.T, dir string, paths ...string) *jobdata.Job {
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 1, Rank: func(int) madeup.Rank {
		return madeup.Rank{OneThread: true, Stack: strings.Repeat("f@1 ", len(paths)), Status: 11, After: time.Minute, Env: []string{"DB_PASSWORD=Zq81hVx0pLm3Tt7w"}}
	}}.Part(0)
	p.Processes[0].Dir = dir
	for i, path := range paths {
		if !strings.HasPrefix(path, "./") {
			path = strings.Replace(path, "~", filepath.Dir(dir), 1)
		}
		p.Stacks[p.Processes[0].Snapshots[0].Threads[0].Stack].Frames[i].File = path
	}
	job, err := jobdata.OpenFile(madeup.File(t, p))
	must(t, err)
	t.Cleanup(func() { job.Close() })
	return job
}

// find returns the files' contents, and what the user is told.
func find(t *testing.T, job *jobdata.Job, dirs ...string) (contents, told string) {
	t.Helper()
	found, err := sources.Find(job, dirs)
	must(t, err)
	found.Print(func(format string, args ...any) { told += fmt.Sprintf(format+"\n", args...) })
	for _, f := range found.Files {
		contents += string(f.Content)
	}
	return contents, strings.ReplaceAll(told, os.Getenv("HOME"), "~")
}

func TestAForgedArchiveGetsNoPrivateFile(t *testing.T) {
	dir := home(t, map[string]string{
		".ssh/id_rsa": "private", "thesis/model.py": "private", "project/notes.txt": "private", "project/.env.py": "private",
		"project/token": "private", "project/data.c": "private\x00", "project/huge.c": "", "project/folder.c/a": "",
	})
	must(t, os.Symlink("../.ssh/id_rsa", "key.c"), os.Symlink("../thesis", "away"), os.Symlink("/dev/zero", "zero.c"),
		os.Symlink("loop.c", "loop.c"), syscall.Mkfifo("pipe.c", 0o600), os.Truncate("huge.c", 1<<33))
	for path, why := range map[string]string{
		"~/.ssh/id_rsa": "no source file", "./key.c": "no source file", "./notes.txt": "no source file", "./.env.py": "no source file",
		"./token": "no source file", "./data.c": "no source file",
		"./zero.c": "no regular file", "./pipe.c": "no regular file", "./folder.c": "no regular file",
		"./huge.c": "larger than 8 MiB", "./loop.c": "too many links", "/" + strings.Repeat("a/", 600) + "a.c": "too long",
		"~/thesis/model.py": "nothing shows", "./away/model.py": "nothing shows", "./../thesis/model.py": "nothing shows",
	} {
		if contents, told := find(t, naming(t, dir+"/project", path)); contents != "" || !strings.Contains(told, why) {
			t.Errorf("%.40s gave %q, and:\n%s", path, contents, told)
		}
	}
	// The home folder is no project, and neither is what lies above it.
	for _, here := range []string{dir, "/"} {
		t.Chdir(here)
		if contents, _ := find(t, naming(t, dir+"/project", "~/thesis/model.py")); contents != "" {
			t.Errorf("in %s it gave %q", here, contents)
		}
	}
}

func TestAJobInTheStoreGetsWhatItsOwnerCanRead(t *testing.T) {
	dir := home(t, map[string]string{"lib/model.py": "model"})
	job := naming(t, dir+"/project", "~/lib/model.py")
	for uid, want := range map[int]string{os.Getuid(): "model", os.Getuid() + 1: ""} {
		job.Owner = new(uint32(uid))
		if contents, told := find(t, job); contents != want {
			t.Errorf("the job of user %d got %q, and:\n%s", uid, contents, told)
		}
	}
}

func TestWhatIsAddedIsScrubbedAndListed(t *testing.T) {
	dir := home(t, map[string]string{
		"project/app.py": "connect('Zq81hVx0pLm3Tt7w')\n", "project/bin/train": "#!/usr/bin/env python3\n", "project/edited.py": "new\n",
		"copy/pkg/util.py": "API_KEY = 'k9Xw27LmQp4Rt8Zb'\n", "copy/util.py": "another\n",
	})
	must(t, os.Chtimes("edited.py", time.Time{}, madeup.Start.Add(30*time.Second)))
	job := naming(t, dir+"/project", "~/project/app.py", "./bin/train", "<string>", "~/project/edited.py", "/build/pkg/util.py", "/build/gone.py")
	contents, told := find(t, job, dir+"/copy")
	if want := "connect('<redacted>')\n#!/usr/bin/env python3\nnew\nAPI_KEY = '<redacted>'\n"; contents != want {
		t.Errorf("got %q, want %q", contents, want)
	}
	const want = `added ~/project/app.py
added ./bin/train from ~/project/bin/train
added ~/project/edited.py, which has changed since the job ran, so its lines may not match
added /build/pkg/util.py from ~/copy/pkg/util.py
did not find /build/gone.py
if the sources have moved, name their folder with --source-dir
`
	if told != want {
		t.Errorf("got:\n%s\nwant:\n%s", told, want)
	}
}

func TestTheTotalIsBounded(t *testing.T) {
	dir := home(t, map[string]string{"project/small.py": "x\n", "project/large.py": strings.Repeat("x\n", 7<<19)})
	for name, c := range map[string]struct{ named, added int }{"small.py": {1030, archive.MaxSources}, "large.py": {5, 3}} {
		var paths []string
		for i := range c.named {
			paths = append(paths, fmt.Sprintf("./%d/../%s", i, name))
		}
		if _, told := find(t, naming(t, dir+"/project", paths...)); strings.Count(told, "added ") != c.added || !strings.Contains(told, "takes at most") {
			t.Errorf("%s: %.2000s", name, told)
		}
	}
}
