package report_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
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
	inBrowser(t, startBrowser(t), path, test)
}

// inBrowser is onBothScreens for a test that has many pages.
func inBrowser(t *testing.T, browser context.Context, path string, test func(*page)) {
	for _, s := range []screen{laptop, phone} {
		t.Run(s.name, func(t *testing.T) {
			p := browse(t, browser, path, s)
			p.picture(strings.ReplaceAll(t.Name(), "/", "-"))
			p.is("document.documentElement.scrollWidth <= innerWidth", "true")
			test(p)
			p.picture(strings.ReplaceAll(t.Name(), "/", "-") + "-after")
		})
	}
}

// startBrowser returns a Chromium that lasts as long as the test.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; run make setup", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// browse opens a file in a new tab. An error in the page, or any request from it, fails the test.
func browse(t *testing.T, browser context.Context, path string, s screen) *page {
	t.Helper()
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
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithListener(listen))
	t.Cleanup(func() {
		closeTab()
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
