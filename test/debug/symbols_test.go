package debug_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/debugfiles"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestSymbolsLater(t *testing.T) {
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	host, library := plugin(l)
	shell(t, l, dir, `mkdir -p builds/deep wrong; cp "$2" builds/deep/any-name; cp "$1" wrong/plugin.so; strip -o plugin.so "$2"`, host, library)
	job := crash(t, l, dir, host+" "+dir+"/plugin.so")
	fault, bare := at(t, "plugin.c", "FAULT"), probe.Show(t, l, job, "job.zip")
	top := bare.Origin(t).Frames[0]
	if top.Line != 0 || top.Module != "plugin.so" {
		t.Fatalf("the stripped library has lines:\n%s", bare.Text)
	}
	shell(t, l, dir, `mkdir -p "tree/.build-id/${1:0:2}"; objcopy --only-keep-debug "$2" "tree/.build-id/${1:0:2}/${1:2}.debug"`, top.BuildID, library)
	// Each use of a server has a cache of its own.
	with := func(urls, cache, command string) string {
		return shell(t, l, dir, `export DEBUGINFOD_URLS=$1 XDG_CACHE_HOME=$PWD/$2; `+command, urls, cache)
	}

	t.Run("folders", func(t *testing.T) {
		for _, folder := range []string{"builds", "tree"} {
			r := probe.Show(t, l, job, "job.zip", "--debug-dir=wrong", "--debug-dir="+folder)
			if f := r.Origin(t).Frames[0]; f.Function != "enter" || fmt.Sprint(f.File, ":", f.Line) != fault {
				t.Errorf("with %s:\n%s", folder, r.Text)
			}
			want(t, shell(t, l, dir, "jobcrash debug small.zip --debug-dir $1 -- -batch -ex bt", folder), "enter (depth=7)", fault)
		}
		reject(t, shell(t, l, dir, "jobcrash stacks job.zip --debug-dir wrong"), "plugin.c")
		want(t, shell(t, l, dir, "! jobcrash show job.zip --debug-dir absent"), "--debug-dir absent")
	})

	t.Run("the fault's frame moves", func(t *testing.T) {
		opened, err := jobdata.OpenFile(filepath.Join(dir, "job.zip"))
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		t.Setenv("DEBUGINFOD_URLS", "")
		store, err := debugfiles.Open([]string{filepath.Join(dir, "builds")}, t.Errorf)
		if err != nil {
			t.Fatal(err)
		}
		store.Name(opened.Parts)
		r := analysis.Judge(opened).Ranks[0]
		core := r.Process().Snapshots[len(r.Process().Snapshots)-1]
		stack := r.Node.Stack(core.Threads[0])
		if !stack.Calls("report") || stack.Frames[core.FaultFrame].Function != "enter" {
			t.Errorf("the fault is at %d of %v", core.FaultFrame, stack.Frames)
		}
	})

	t.Run("debuginfod", func(t *testing.T) {
		url, stop := debuginfod(t, l, filepath.Join(dir, "builds"), top.BuildID)
		want(t, with(url, "real", "jobcrash show job.zip"), fault)
		want(t, with(url, "real-gdb", "jobcrash debug job.zip -- -batch -ex bt"), "enter (depth=7)", fault)
		want(t, with(url, "small", "DEBUGINFOD_MAXSIZE=1000 jobcrash show job.zip"), "DEBUGINFOD_MAXSIZE")
		stop()
		want(t, with(url, "real", "jobcrash stacks job.zip"), fault)
		if out := with(url, "down", "jobcrash show job.zip"); strings.Count(out, "debuginfod server") != 1 || !strings.Contains(out, "SIGSEGV") {
			t.Errorf("with the server down:\n%s", out)
		}
	})

	t.Run("bad servers", func(t *testing.T) {
		var others atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, bare.Origin(t).Frames[1].BuildID) {
				others.Add(1)
			}
			if strings.HasPrefix(r.URL.Path, "/silent") {
				<-r.Context().Done()
				return
			}
			http.ServeFile(w, r, host)
		}))
		defer server.Close()
		want(t, with(server.URL, "lies", "jobcrash debug job.zip -- -batch"), "is not build "+top.BuildID)
		want(t, with(server.URL+"/silent", "lies", "DEBUGINFOD_TIMEOUT=1 jobcrash show job.zip"), "silent for 1s", "SIGSEGV")
		if kept := shell(t, l, dir, "find lies -type f"); kept != "" || others.Load() > 0 {
			t.Errorf("%d requests for modules that have lines; the cache holds %q", others.Load(), kept)
		}
	})
}

// debuginfod serves a folder in the lab's private network, once it knows of a build.
func debuginfod(t *testing.T, l *lab.T, dir, buildID string) (url string, stop func()) {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	url = "http://" + free.Addr().String()
	free.Close()
	cmd := exec.Command("debuginfod", "-d", ":memory:", "-p", fmt.Sprint(free.Addr().(*net.TCPAddr).Port), "-F", dir)
	cmd.Env = []string{} // so that it has no upstream server
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(stop)
	l.Await("debuginfod's scan", func() bool {
		response, err := http.Get(url + "/buildid/" + buildID + "/debuginfo")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return url, stop
}
