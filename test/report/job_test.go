// Package report_test reads reports as their recipients do: pages in a browser,
// and shared archives with jobcrash itself.
package report_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

func TestRealJob(t *testing.T) {
	l := lab.Use(t)
	program := l.Compile(lab.Program{Source: "../demo/testdata/heat.cpp", MPI: lab.MPICH})
	script := "export INPUT=PLANTED MPIR_CVAR_NOLOCAL=0\n" + lab.MPICH.UnderMpiexec().Command + " " + program + " PLANTED"
	job := l.Submit(lab.User1, l.Dir(lab.User1), script, "--job-name=heat", "--nodes=2", "--ntasks-per-node=2")
	whole := probe.Show(t, l, job)
	origin := whole.Origin(t)
	probe.Jobcrash(t, l, job, "fetch", job.ID, "-o", "whole.zip")

	t.Run("markdown", func(t *testing.T) {
		text, f := probe.Jobcrash(t, l, job, "report", job.ID), origin.Frames[0]
		for _, want := range []string{
			whole.Verdict.Summary, f.Module + "+" + f.Offset, f.BuildID, "MPICH", "--with-device", "mpiexec", "hydra_pmi_proxy",
			"libc.so.6", "MPIR_CVAR_NOLOCAL=0", "SLURM_JOB_ID=" + job.ID, "kernel", "BAD TERMINATION",
		} {
			if !strings.Contains(text, want) {
				t.Errorf("it lacks %q", want)
			}
		}
		if t.Logf("it takes %d bytes", len(text)); strings.Contains(text, "PLANTED") {
			t.Error("it shows a private variable or an argument")
		}
		if out := l.Run(job.User, job.Dir, "jobcrash", "report", job.ID, "--format", "pdf"); out.Status != 2 {
			t.Errorf("a wrong format gives %+v", out)
		}
	})

	t.Run("share", func(t *testing.T) {
		for _, from := range []string{job.ID, "whole.zip"} {
			out, file := l.Run(job.User, job.Dir, "jobcrash", "fetch", from, "--share"), "jobcrash-"+job.ID+"-share.zip"
			if t.Log(out.Stderr); out.Stdout != file+"\n" || !strings.Contains(out.Stderr, "libmpich") {
				t.Fatalf("fetch --share: %+v", out)
			}
			if shared := probe.Show(t, l, job, file); !reflect.DeepEqual(shared.Verdict, whole.Verdict) {
				t.Errorf("%+v became %+v", whole.Verdict, shared.Verdict)
			}
			content := l.Run(job.User, job.Dir, "bsdtar", "-xOf", file).Stdout
			if !strings.Contains(content, "MPIR_CVAR_NOLOCAL=0") || strings.Contains(content, "PLANTED") {
				t.Error("it holds the wrong variables")
			}
		}
	})

	t.Run("next", func(t *testing.T) {
		probe.Jobcrash(t, l, job, "fetch", job.ID, "--share", "-o", "shared.zip")
		for file, verb := range map[string]string{"whole.zip": "debug", "shared.zip": "stacks"} {
			_, next, _ := strings.Cut(probe.Jobcrash(t, l, job, "show", file), "\nNext: jobcrash ")
			args := strings.Fields(next)
			if !slices.Equal(args, []string{verb, file, "--rank", "2"}) {
				t.Fatalf("after %s comes %q", file, next)
			} else if verb == "debug" {
				args = append(args, "--", "-batch", "-ex", "bt")
			}
			if out := probe.Jobcrash(t, l, job, args...); !strings.Contains(out, "relax") {
				t.Errorf("%s gives %s", next, out)
			}
		}
	})

	t.Run("page", func(t *testing.T) {
		probe.Jobcrash(t, l, job, "report", job.ID, "-o", "page.html")
		p, fault := browse(t, startBrowser(t), filepath.Join(job.Dir, "page.html"), screen{"docs", 1280, 960}), origin.Frames[0].Function
		if page, err := os.ReadFile(filepath.Join(job.Dir, "page.html")); err != nil || bytes.Contains(page, []byte("PLANTED")) ||
			!bytes.Contains(page, []byte("MPIR_CVAR_NOLOCAL")) {
			t.Errorf("it holds the wrong variables (%v)", err)
		}
		p.themes("small")
		p.shows("h1", "SIGSEGV", fault)
		p.texts("#next code", "jobcrash debug "+job.ID+" --rank 2")
		p.texts("#threads .tag", "crashed|main")
		p.shows("#threads", fault)
		p.shows("#tree", fault, "!__libc_start")

		p.tabTo("#internals")
		p.press(" ")
		p.shows("#tree", "__libc_start")
		p.tabTo("#tree li")
		before := p.eval(`document.querySelector("#tree").innerText`)
		p.press(kb.End, kb.ArrowLeft, kb.ArrowLeft)
		p.is(`document.activeElement.ariaExpanded`, "false")
		p.press(kb.ArrowRight)
		p.is(`document.querySelector("#tree").innerText`, before)

		p.tabTo("#map")
		p.press(kb.Home, kb.ArrowRight, kb.ArrowDown)
		p.shows("#who", "Rank 3 on n2")
		p.click("#timeline .origin")
		p.shows("#threads", fault)

		p.search("relax")
		p.shows("#matches", "Found in") // other ranks may be there too, in their workers
		p.shows("#tree", fault, "!exchange")
		p.fill("#search", "main")
		p.shows("#tree", "heat::Strip::advance", "in another thread")
	})
}
