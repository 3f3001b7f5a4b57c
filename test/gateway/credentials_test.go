package gateway_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

func TestBadCredentialsAreRefused(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "")
	uri := "/v1/object?key=" + putJob(t, s.store, lab.User1, 7, noise(100))
	used, brief, damaged := s.credential(lab.User1, uri), s.credential(lab.User1, uri, "--ttl=1"), []byte(s.credential(lab.User1, uri))
	if a := s.get(uri, used); a.Status != http.StatusOK {
		t.Fatalf("a good credential: %+v", a)
	}
	copy(damaged[60:], "AAAAAAAA")
	l.Await("the brief credential to expire", func() bool {
		return strings.Contains(l.Exec(lab.Command{Args: []string{"unmunge"}, Stdin: strings.TrimPrefix(brief, "MUNGE ")}).Stdout, "Expired")
	})
	for _, c := range [][2]string{
		{"", "credential is needed"},
		{"Basic dXNlcjE6", "credential is needed"},
		{"MUNGE", "not valid"},
		{"MUNGE --help", "not valid"},
		{string(damaged), "not valid"},
		{used, "used before"},
		{brief, "expired"},
		{s.credential(lab.User1, "/v1/folders"), "another request"},
		{"MUNGE " + strings.TrimSpace(l.Run(lab.User1, "", "munge", "--no-input").Stdout), "another request"},
		{s.credential(lab.User1, uri, "--restrict-uid=user2"), "another account"},
		{"Bearer 60901-99999999999.00", "session has ended"},
	} {
		if a := s.get(uri, c[0]); a.Status != http.StatusUnauthorized || !strings.Contains(a.Body, c[1]) {
			t.Errorf("%.30q: got %+v, want 401 and %q", c[0], a, c[1])
		}
	}
	s.get("/v1/list?prefix=%0A%1B[2J", "")
	log := s.audit()
	wantText(t, log, `"status":401`, "used before", `"prefix":"\n\u001b[2J"`)
	if strings.Contains(log, used[20:60]) {
		t.Error("the audit log holds a credential")
	}
	wantText(t, s.get("/metrics", "").Body, `jobcrash_gateway_requests_total{route="/v1/object",status="401"} 11`+"\n")
}

func TestMistakesInTheSetUpAreNamed(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "")
	good, err := os.ReadFile(s.dir + "/serve.toml")
	must(t, err)
	for text, want := range map[string]string{
		l.Config():                           "serve needs url",
		string(good):                         "gateway.listen",
		string(good) + "admins = ['nosuch']": `gateway.admins: there is no user "nosuch"`,
		string(good) + "user = 'user1'":      "run it as that user",
		strings.Replace(string(good), "private.key", "ca.crt", 1): "gateway.key_file",
	} {
		if out := l.Run(lab.Root, "", "jobcrash", "serve", "--config", s.write("wrong.toml", text)); out.Status != 1 || !strings.Contains(out.Stderr, want) {
			t.Errorf("got %+v, want %q", out, want)
		}
	}
	for text, want := range map[string]string{
		"gateway.url = '" + s.url + "'": "name a private authority in gateway.ca_file",
		s.forUsers + "user = 'user2'":   "check gateway.user",
	} {
		s.write("user.toml", text)
		if out := l.Exec(s.command(lab.User1, "list")); out.Status != 1 || !strings.Contains(out.Stderr, want) {
			t.Errorf("got %+v, want %q", out, want)
		}
	}
}
