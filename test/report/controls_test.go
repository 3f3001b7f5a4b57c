package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jobcrash/jobcrash/test/madeup"
)

// crash is a job of four ranks, of which rank 2 dies first and rank 3 has a deep stack.
func crash(t *testing.T) string {
	deep := madeup.Victim
	deep.Stack = strings.Repeat("descend:5 ascend:6 ", 30) + "main:9"
	return write(t, madeup.Job{ID: 1, Nodes: 1, PerNode: 4, Rank: madeup.Except(map[int]madeup.Rank{
		2: {Stack: "strlen pack:118 ffi_call main:9", Status: 11, After: 59 * time.Second}, 3: deep,
	})}, unchanged)
}

func TestSearch(t *testing.T) {
	onBothScreens(t, crash(t), func(p *page) {
		p.search("futex_wait ")
		p.texts("#matches", "Found in 4 ranks")
		p.shows("#tree", "worker", "futex_wait", "in another thread", "!main")
		p.texts("#threads details[open] .match .function", "futex_wait")

		p.fill("#search", "ffi_call")
		p.texts("#matches", "Found in 1 rank")
		p.shows("#calls", "ffi_call", "leaves out", "!MPI")
		p.click("#internals")
		p.shows("#tree", "ffi_call", "!leaves out")

		// pack is at tide+0x76, and is shown with its source line instead.
		p.search("0x76")
		p.texts("#matches", "Not found in any thread")
		p.fill("#search", "libc.so.6+0x6")
		p.texts("#tree .match .function", "strlen|clone3")
	})
}

func TestChoosingARank(t *testing.T) {
	onBothScreens(t, crash(t), func(p *page) {
		p.texts("#threads .tag", "crashed|main")
		p.fill("#goto", "12")
		p.texts("#goto-status", "No rank 12; the page has [0–3].")
		p.shows("#who", "Rank 2")
		p.press("\b")
		p.texts("#goto-status", "")
		p.shows("#who", "Rank 1")
		p.texts("#threads .tag", "main")

		for _, target := range []string{"#tree .end", "#p0", "#timeline .origin"} {
			p.click(target)
			p.inView("#who h2, " + target)
			p.press(kb.Escape)
		}
		p.texts("#timeline .in-mpi", "○+1")
		p.click("#timeline .in-mpi")
		p.inView("#moment button")
		p.shows("#moment", "Rank 0 on n0000, +1.00 s", "Rank 1 on n0000")
		if p.screen == phone {
			p.click("#close")
			p.is("getComputedStyle(document.querySelector('#detail')).position", "static")
		}
		p.click("#moment button:nth-child(2)")
		p.shows("#who", "Rank 1")
	})
}

func TestVariablesAndLibraries(t *testing.T) {
	onBothScreens(t, crash(t), func(p *page) {
		p.click("#p2")
		p.click("#environment summary")
		p.fill("#filter", "nothing")
		p.texts("#variables", "No variable matches “nothing”.")
		p.fill("#filter", "pmi_rank ")
		for _, rank := range []string{"3", "0"} {
			p.click("#p" + rank)
			p.texts("#variables dd", rank)
			p.inView("#variables dd")
		}
		p.click("#libraries summary")
		p.shows("#modules", "/usr/lib/libmpich.so.12", "build id 02")
		p.click("#addresses")
		p.shows("#threads", "tide+0x8d, build id 01")
	})
}

func TestKeysAndTheme(t *testing.T) {
	onBothScreens(t, crash(t), func(p *page) {
		p.eval(`addEventListener("keydown", (event) => window.taken = event.defaultPrevented)`)
		for _, panel := range []string{"#tree li", "#map", "#timeline button"} {
			p.tabTo(panel)
			p.do(chromedp.KeyEvent(kb.ArrowRight, chromedp.KeyModifiers(chromedp.ModifierAlt)))
			p.is("taken", "false")
			p.press(kb.ArrowLeft)
			p.is("taken", "true")
		}
		const colour = "getComputedStyle(document.body).backgroundColor"
		before := p.eval(colour)
		p.click("#theme")
		chosen := p.eval(colour)
		p.do(chromedp.Reload())
		if p.is(colour, chosen); chosen == before {
			p.t.Errorf("both themes are %s", chosen)
		}
		p.eval("localStorage.clear()")
	})
}

// Each rank parts from the others one call deeper, so the tree is as deep as it can be.
func TestNothingIsCutOff(t *testing.T) {
	job := madeup.Job{ID: 1, Nodes: 3, PerNode: 10, Rank: func(n int) madeup.Rank {
		r := madeup.Rank{Stack: "main:9", Status: 9, After: time.Minute + time.Duration(n)*1234*time.Millisecond}
		for depth := range n {
			r.Stack = fmt.Sprintf("ocean_solver_mp_advance_by_one_long_step_of_the_barotropic_mode:%d %s", 1000+depth, r.Stack)
		}
		if n == 0 {
			r.Status = 11
		}
		return r
	}}
	onBothScreens(t, write(t, job, unchanged), func(p *page) {
		p.is(all("#tree .place")+".length", "30")
		p.is(all("#tree .place")+`.every((e) => e.offsetHeight < 30 && e.getBoundingClientRect().right <= byId("tree").getBoundingClientRect().right)`, "true")
		p.apart("#timeline button, #timeline span")
		p.is(all(".axis span")+".every((e) => e.offsetHeight < 25)", "true")
		p.scrollTo("#tree")
	})
}
