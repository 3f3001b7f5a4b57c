package matrix

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// Whole reports whether to run all of the matrix, rather than CI's share.
func Whole() bool { return os.Getenv("JOBCRASH_MATRIX") == "all" }

// Run runs cases as subtests named CASE/LAUNCHER. For the whole matrix each runs
// on every launcher, and the results are printed as a table; otherwise the
// launchers take turns.
func Run(t *testing.T, cases []Case, launchers []lab.Launcher) {
	var passed sync.Map // by cell
	if Whole() {
		t.Cleanup(func() { fmt.Print(table(cases, launchers, &passed)) })
	}
	for i, c := range cases {
		able := slices.DeleteFunc(slices.Clone(launchers), func(l lab.Launcher) bool { return c.Unsupported(l) != "" })
		if len(able) == 0 {
			t.Fatalf("no launcher supports %s", c.Name)
		}
		if !Whole() {
			able = able[i%len(able):][:1]
		}
		// A single level of subtests, because a parent would wait for its own
		// children and leave slots idle. -run still splits the name at the slash.
		for _, launcher := range able {
			t.Run(c.Name+"/"+launcher.Name, func(t *testing.T) {
				t.Parallel()
				t.Cleanup(func() { passed.Store(cell{c.Name, launcher.Name}, !t.Failed()) })
				l := lab.Use(t)
				c.Check(t, l, c.Start(t, l, launcher))
			})
		}
	}
}

type cell struct{ name, launcher string }

// table is Markdown, without the rows and columns in which nothing ran.
func table(cases []Case, launchers []lab.Launcher, passed *sync.Map) string {
	rows, columns := map[string]bool{}, map[string]bool{}
	for key := range passed.Range {
		rows[key.(cell).name], columns[key.(cell).launcher] = true, true
	}
	launchers = slices.DeleteFunc(slices.Clone(launchers), func(l lab.Launcher) bool { return !columns[l.Name] })
	var text strings.Builder
	text.WriteString("\n| Case |")
	for _, l := range launchers {
		fmt.Fprintf(&text, " %s |", strings.Replace(l.Name, "-", " ", 1))
	}
	text.WriteString("\n|---|" + strings.Repeat("---|", len(launchers)) + "\n")
	var reasons []string
	for _, c := range cases {
		if !rows[c.Name] {
			continue
		}
		fmt.Fprintf(&text, "| %s |", c.Name)
		for _, l := range launchers {
			result := "not run"
			if ok, ran := passed.Load(cell{c.Name, l.Name}); ran {
				result = map[bool]string{true: "pass", false: "**FAIL**"}[ok.(bool)]
			} else if reason := c.Unsupported(l); reason != "" {
				if !slices.Contains(reasons, reason) {
					reasons = append(reasons, reason)
				}
				result = fmt.Sprintf("n/a (%d)", slices.Index(reasons, reason)+1)
			}
			fmt.Fprintf(&text, " %s |", result)
		}
		text.WriteString("\n")
	}
	text.WriteString("\n")
	for i, reason := range reasons {
		fmt.Fprintf(&text, "%d. %s\n", i+1, reason)
	}
	return text.String()
}
