package report_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/report"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

// write returns the path of a made-up job's page.
func write(t *testing.T, j madeup.Job, change func(*archive.Part)) string {
	t.Helper()
	job, err := jobdata.OpenFile(j.File(t))
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	change(job.Parts[0])
	return save(t, analysis.Analyze(job))
}

func unchanged(*archive.Part) {}

// recorded returns the path of the page of a failure in test/replay.
func recorded(t *testing.T, name string) string {
	t.Helper()
	return save(t, replay.Report(t, name))
}

func save(t *testing.T, r *analysis.Report) string {
	t.Helper()
	r.Evidence.Name = "my job.zip"
	var page bytes.Buffer
	if err := report.HTMLWithAllVariables(&page, r); err != nil {
		t.Fatal(err)
	}
	if t.Logf("the page takes %d bytes", page.Len()); page.Len() > 3<<20 {
		t.Error("that is too much")
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, page.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPageOfTenThousandRanks(t *testing.T) {
	job := madeup.Job{ID: 4711, Nodes: 250, PerNode: 40, Output: "step 1200\n", Rank: func(n int) madeup.Rank {
		r := madeup.Victim
		switch r.After += time.Duration(n) * 100 * time.Microsecond; {
		case n == 7321:
			r = madeup.Rank{Stack: "pack_edges:118 main:9", Status: 11, After: 59 * time.Second, Env: []string{"ODD=yes"}}
		case n%200 == 7:
			r.Stack = fmt.Sprintf("relax:%d main:9", n)
		}
		return r
	}}
	onBothScreens(t, write(t, job, unchanged), func(p *page) {
		p.is(`document.querySelectorAll("#map [role=option]").length`, "10000")
		p.shows("#who", "Rank 7321 on n0183")
		p.shows("#tree", "10,000 ranks", "9,949 ranks", "32 more", "MPI_Waitall", "!ucp_progress", "!tide.c:9807")
		p.shows("#timeline", "n0183", "244 other nodes")
		p.apart("#timeline button, #timeline span")

		p.tabTo("#tree li")
		p.press(kb.End, kb.Enter)
		p.shows("#tree", "12 more")
		p.search("c:9807")
		p.shows("#tree", "tide.c:9807", "!MPI_Waitall")
		p.shows("#matches", "1 rank")
		p.fill("#search", "worker")
		p.shows("#matches", "10,000 ranks")
		p.fill("#search", "")

		p.tabTo("#timeline button")
		p.press(kb.ArrowRight, kb.Enter)
		p.shows("#who", "Rank 7320")
		p.shows("#moment", "Rank 7320 on n0183", "Rank 7332 on n0183", "and 27 more [7333–7359]")
		p.press(kb.ArrowLeft, kb.Enter)
		p.tabTo("#environment summary")
		p.press(kb.Enter)
		p.shows("#variables", "ODD", "SETTING_99")
		p.fill("#goto", "9998")
		p.press(kb.Tab, kb.ArrowRight)
		p.shows("#detail", "Rank 9999 on n0249", "ucp_progress", "futex_wait", "PMI_RANK9999", "!ODD")
	})
}

func TestHostileNamesStayText(t *testing.T) {
	const evil = `</script><!--</title></pre>"'><img/src=x.png/onerror=alert(1)>`
	text := evil + "\x1b[2J\xff\u202e"
	origin := madeup.Rank{Stack: text + ":1 main:9", Status: 11, Env: []string{"A=" + text, "__proto__=1"}}
	job := madeup.Job{ID: 1, Nodes: 1, PerNode: 2, Output: text, Rank: madeup.Except(map[int]madeup.Rank{1: origin})}
	p := browse(t, startBrowser(t), write(t, job, func(p *archive.Part) {
		p.Job.Name, p.Job.User, p.Texts[0].Path, p.Gaps = text, text, text, []archive.Gap{{Message: text}}
		p.Node.Name, p.Modules[1].Path = `<img/src=x>`, text
	}), laptop)
	p.click("#environment summary")
	p.click("#libraries summary")
	for _, selector := range []string{"h1", ".job", "#tree", "#threads", "#variables", "#modules", "#gaps", "#output pre"} {
		p.shows(selector, evil+`\x1b[2J\xff\u202e`)
	}
	p.shows("#map", "<img/src=x>")
	p.is(`[document.images.length, document.scripts.length]`, "0,2")
	if policy := p.eval(`document.querySelector("[http-equiv]").content`); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("the policy is %q", policy)
	}
}
