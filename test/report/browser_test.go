package report_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
}

// browse opens a file. An error in the page, or any request from it, fails the test.
func browse(t *testing.T, path string) *page {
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
		if len(events) != 1 || events[0] != "file://"+path {
			t.Errorf("wanted one request, for the page itself, and no error: %q", events)
		}
	})
	p := &page{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 930), chromedp.Navigate("file://"+path))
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
	p.press("/", "\b", text)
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

// themes tries the other theme, and saves a picture of each if asked to.
func (p *page) themes(name string) {
	p.t.Helper()
	var colours []string
	for _, theme := range []string{"light", "dark"} {
		colours = append(colours, p.eval("getComputedStyle(document.body).backgroundColor"))
		if dir := os.Getenv("JOBCRASH_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), picture, 0o644)
			}
			if err != nil {
				p.t.Fatal(err)
			}
		}
		p.do(chromedp.Click(chromedp.CSS("#theme")))
	}
	if colours[0] == colours[1] {
		p.t.Errorf("both themes are %s", colours[0])
	}
}
