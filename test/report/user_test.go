package report_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
)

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
