package secret_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/secret"
)

func TestVariablesAndArguments(t *testing.T) {
	// Each row is a variable or an argument, and what becomes of it if that differs.
	environ := [][2]string{
		{"api_key=0123456789abcdef", "api_key=@"}, {"MYSQL_PWD=abc", "MYSQL_PWD=@"}, {"DB_PASS=1234", "DB_PASS=@"}, {"MY_KEY=name", "MY_KEY=@"},
		{"COPY=x-0123456789abcdef", "COPY=x-@"}, {"LIST=ALL,DB_PASS=abc,N=1", "LIST=ALL,DB_PASS=@,N=1"}, {"DB=pg://u:p@h/d", "DB=pg://u:@@h/d"},
		{"site_dsn=oracle-main", "site_dsn=@"}, {"LATER=red fox 7", "LATER=@"}, {"KEY_LINES=first-line-1a2b\nsecond-line-3c4d", "KEY_LINES=@"},
		{"SORT_KEY=1"}, {"USE_AUTH=true"}, {"PWD=/home/ada"}, {"WORD=name"}, {"EMPTY_TOKEN="}, {"TOKEN_FILE=/home/ada/token"}, {"NO_EQUALS"},
	}
	args := [][2]string{
		{"app"}, {"1"}, {"abc"}, {""}, {"0123456789abcdef", "@"}, {"oracle-main", "@"}, {"second-line-3c4d", "@"}, {"--password"}, {"red fox 7", "@"},
		{"--token=a b", "--token=@"}, {"-genv"}, {"SOME_API_KEY"}, {"x1", "@"}, {"-genv"}, {"UCX_TLS"}, {"rc,self"}, {"-c"}, {"DB_PASS=x ./app", "DB_PASS=@ ./app"},
	}
	column := func(rows [][2]string, scrubbed bool) (all []string) {
		for _, row := range rows {
			if all = append(all, row[0]); scrubbed && row[1] != "" {
				all[len(all)-1] = row[1]
			}
		}
		return all
	}
	p := &archive.Part{Environments: [][]string{column(environ, false)}, Steps: []archive.Step{{Args: column(args, false)}}}
	s := secret.NewSet([]string{"SITE_*"})
	s.LearnPart(p)
	s.ScrubPart(p)
	got, want := slices.Concat(p.Environments[0], p.Steps[0].Args), column(slices.Concat(environ, args), true)
	for i := range want {
		if got := strings.ReplaceAll(got[i], archive.Redacted, "@"); got != want[i] {
			t.Errorf("got %q, want %q", got, want[i])
		}
	}
}

func TestTextKeepsTheCountOfWhatWasLeftOut(t *testing.T) {
	head, tail := "A_TOKEN="+token+"\n"+token[:9], token[9:]+"\n"
	p := &archive.Part{Texts: []archive.Text{{Head: []byte(head), Tail: []byte(tail), Size: int64(len(head) + len(tail) + 100)}}}
	s := secret.NewSet(nil)
	s.LearnPart(p)
	s.ScrubPart(p)
	text := p.Texts[0]
	if kept := string(text.Head) + string(text.Tail); kept != "A_TOKEN=<redacted>\n<redacted><redacted>\n" || text.Size != int64(len(kept)+100) {
		t.Errorf("got %q of %d bytes", kept, text.Size)
	}
}

func TestFingerprints(t *testing.T) {
	prints := knowing("A_TOKEN="+token, "DB_PASS=hunter2").Fingerprints()
	if len(prints) != 1 {
		t.Fatalf("a value that could be guessed has one: %v", prints)
	}
	s, text := secret.NewSet(nil), "got "+token+" and "+token[:6]+"-of-another-kind-here"
	s.Expect(prints)
	s.Learn([]byte(text))
	if got := s.ScrubString(text, secret.Cut{}); got != strings.Replace(text, token, archive.Redacted, 1) {
		t.Errorf("got %q", got)
	}
}

func TestFlightDumpsAreScrubbed(t *testing.T) {
	text := "/work/" + token + "/train.py"
	entry := &archive.FlightEntry{Name: text, Input: text, Frames: []archive.Frame{{Function: text, File: text}}}
	group := archive.ProcessGroup{Name: text, Description: text, Backend: text, Collective: entry}
	p := &archive.Part{Environments: [][]string{{"A_TOKEN=" + token}}, FlightDumps: []archive.FlightDump{{Path: text, Groups: []archive.ProcessGroup{group}}}}
	s := secret.NewSet(nil)
	s.LearnPart(p)
	s.ScrubPart(p)
	if got := fmt.Sprint(p.FlightDumps, *entry); strings.Contains(got, token) || strings.Count(got, archive.Redacted) != 8 {
		t.Errorf("got %s", got)
	}
}
