// Package docs_test checks the README, the changelog and the pages under docs/.
package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading   = regexp.MustCompile(`(?m)^#+ +(.*)`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	pages, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, page := range append(pages, root+"/README.md", root+"/CHANGELOG.md") {
		text, err := prose(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
			if err := follow(page, m[1]); err != nil {
				t.Errorf("%s links to %s: %v", strings.TrimPrefix(page, root+"/"), m[1], err)
			}
		}
	}
}

// follow says why a link on a page leads nowhere. It does not follow links to other sites.
func follow(page, target string) error {
	if strings.Contains(target, ":") {
		return nil
	}
	path, anchor, hasAnchor := strings.Cut(target, "#")
	if path != "" {
		page = filepath.Join(filepath.Dir(page), path)
	}
	if !hasAnchor {
		_, err := os.Stat(page)
		return err
	}
	text, err := prose(page)
	if err != nil {
		return err
	}
	if found := anchors(text); !slices.Contains(found, anchor) {
		return fmt.Errorf("the page has only the anchors %v", found)
	}
	return nil
}

// prose returns a page without its code blocks, in which a comment would look like a heading.
func prose(page string) (string, error) {
	text, err := os.ReadFile(page)
	return codeBlock.ReplaceAllString(string(text), ""), err
}

// anchors returns those that GitHub gives to the headings. It numbers a heading that is repeated.
func anchors(text string) (names []string) {
	seen := map[string]int{}
	for _, m := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
