package report_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// page is a report open in headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
	screen
}

type screen struct {
	name          string
	width, height int64
}

var laptop, phone = screen{"laptop", 1280, 800}, screen{"phone", 390, 844}

// onBothScreens runs a test on a freshly opened page, on a laptop and on a phone.
func onBothScreens(t *testing.T, path string, test func(*page)) {
	for _, s := range []screen{laptop, phone} {
		t.Run(s.name, func(t *testing.T) {
			p := browse(t, path, s)
			p.picture(strings.ReplaceAll(t.Name(), "/", "-"))
			p.is("document.documentElement.scrollWidth <= innerWidth", "true")
			test(p)
			p.picture(strings.ReplaceAll(t.Name(), "/", "-") + "-after")
		})
	}
}

// browse opens a file. An error in the page, or any request from it, fails the test.
func browse(t *testing.T, path string, s screen) *page {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; run make setup", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	var mutex sync.Mutex
	var events []string
	listen := func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			events = append(events, e.Request.URL)
		case *runtime.EventExceptionThrown:
			events = append(events, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		case *log.EventEntryAdded: // where the policy's refusals appear
			events = append(events, e.Entry.Text)
		}
	}
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(listen))
	t.Cleanup(func() {
		closeTab()
		quit()
		stop()
		mutex.Lock()
		defer mutex.Unlock()
		if !slices.Equal(slices.Compact(events), []string{"file://" + path}) {
			t.Errorf("wanted no request but for the page itself, and no error: %q", events)
		}
	})
	p := &page{t, ctx, s}
	p.do(chromedp.EmulateViewport(s.width, s.height), chromedp.Navigate("file://"+path))
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) eval(expression string) string {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.t.Fatal(err)
	}
	return text
}

func (p *page) is(expression, want string) {
	p.t.Helper()
	if got := p.eval(expression); got != want {
		p.t.Errorf("%s is %q, not %q", expression, got, want)
	}
}

func (p *page) press(keys ...string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// search uses the shortcut. Unlike a keyboard, chromedp also types a key that the page took.
func (p *page) search(text string) {
	p.t.Helper()
	p.press("/")
	p.is("document.activeElement.id", "search")
	p.fill("#search", text)
}

// fill types over what a field holds.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.do(chromedp.Focus(chromedp.CSS(selector)))
	p.eval("document.activeElement.select()")
	p.press("\b", text)
}

func (p *page) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// all returns an expression for the elements that match and are drawn.
func all(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility())", selector)
}

// texts checks the texts of all the elements that match, joined by "|".
func (p *page) texts(selector, want string) {
	p.t.Helper()
	p.is(all(selector)+`.map((e) => e.innerText.trim()).join("|")`, want)
}

// inView checks that the elements are on the screen from corner to corner, with nothing over them.
func (p *page) inView(selector string) {
	p.t.Helper()
	p.is(all(selector)+`.map((e) => {
		const r = e.getBoundingClientRect();
		return [[r.left + 3, r.top + 3], [r.right - 3, r.bottom - 3]].every(([x, y]) => e.contains(document.elementFromPoint(x, y)));
	}).filter((seen, i) => !seen || i === 0)`, "true")
}

// apart checks that no two of the elements overlap.
func (p *page) apart(selector string) {
	p.t.Helper()
	p.is(all(selector)+`.map((e) => e.getBoundingClientRect()).some((a, i, all) =>
		all.slice(0, i).some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))`, "false")
}

func (p *page) scrollTo(selector string) {
	p.t.Helper()
	p.eval(fmt.Sprintf("document.querySelector(%q).scrollIntoView()", selector))
}

// tabTo reaches an element as a user without a mouse does.
func (p *page) tabTo(selector string) {
	p.t.Helper()
	for range 50 {
		if p.press("\t"); p.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	p.t.Fatalf("Tab does not reach %s", selector)
}

// shows checks an element's visible text. What starts with "!" must be absent.
func (p *page) shows(selector string, wanted ...string) {
	p.t.Helper()
	text := p.eval(fmt.Sprintf("document.querySelector(%q).innerText", selector))
	for _, w := range wanted {
		if part, absent := strings.CutPrefix(w, "!"); strings.Contains(text, part) == absent {
			p.t.Errorf("%s fails %q:\n%.2000s", selector, w, text)
		}
	}
}

// themes tries the other theme.
func (p *page) themes(name string) {
	p.t.Helper()
	var colours []string
	for _, theme := range []string{"light", "dark"} {
		colours = append(colours, p.eval("getComputedStyle(document.body).backgroundColor"))
		p.picture(name + "-" + theme)
		p.click("#theme")
	}
	if colours[0] == colours[1] {
		p.t.Errorf("both themes are %s", colours[0])
	}
}

// picture saves what is on the screen, if asked to.
func (p *page) picture(name string) {
	p.t.Helper()
	if dir := os.Getenv("JOBCRASH_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}

// until waits for what the page does after an event.
func (p *page) until(expression string) {
	p.t.Helper()
	if _, err := chromedp.Run(p.ctx, chromedp.Poll[bool](expression)); err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
}
