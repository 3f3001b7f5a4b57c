//go:build linux

package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/test/s3server"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestRefusalsFailAtOnce(t *testing.T) {
	p, good := startProxy(t)
	keys := func(id string) string {
		return writeFile(t, "[default]\naws_access_key_id = "+id+"\naws_secret_access_key = wrong\n")
	}
	for _, test := range []struct {
		want   string
		change func(*config.Config)
	}{
		{"check the keys from [default] in", func(c *config.Config) { c.S3.CredentialsFile = keys("jobcrash") }},
		{"check the keys from [default] in", func(c *config.Config) { c.S3.CredentialsFile = keys("nobody") }},
		{"create the bucket", func(c *config.Config) { c.Store = "s3://jobcrash-absent" }},
		{"s3.region", func(c *config.Config) { c.S3.Region = "eu-west-1" }},
	} {
		cfg := *good
		test.change(&cfg)
		p.plan()
		s := mustOpen(t, &cfg, testTuning)
		_, getErr := get(t, s, partKey, 0, -1)
		_, listErr := s.List(t.Context(), "")
		for _, err := range []error{put(t, s, partKey, noise(9)), getErr, listErr} {
			wantError(t, err, cfg.S3.Endpoint, "s3://jobcrash", test.want)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrUnavailable) {
				t.Errorf("%v passes for a missing object or an outage", err)
			}
		}
		wantRequests(t, p, "GET GET PUT")
	}

	p.plan(status(403))
	wantError(t, put(t, mustOpen(t, good, testTuning), partKey, nil), "policy")
	wantRequests(t, p, "PUT")
}

// A server that refuses without reading the body breaks the connection, which
// must not hide the refusal.
func TestRefusalOfALargePut(t *testing.T) {
	_, cfg := startServer(t)
	cfg.Store = "s3://jobcrash-absent"
	tune := testTuning
	tune.partSize, tune.backoff.timeout = 64<<20, 0
	s, data := mustOpen(t, cfg, tune), noise(16<<20)
	for range 10 {
		wantError(t, put(t, s, partKey, data), "create the bucket")
	}
}

func TestCredentials(t *testing.T) {
	p, cfg := startProxy(t)
	text, err := os.ReadFile(cfg.S3.CredentialsFile)
	must(t, err)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SESSION_TOKEN", "")
	for file, want := range map[string]string{
		"":                                   "no S3 credentials",
		filepath.Join(t.TempDir(), "absent"): "no such file",
		writeFile(t, "[default]\n"):          "cannot read keys",
		writeFile(t, "[other]\n"):            "s3.profile",
		writeFile(t, "[default]\nhunter2\n"): "cannot read keys",
	} {
		cfg.S3.CredentialsFile = file
		_, err := Open(cfg)
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the message quotes the file: %v", err)
		}
	}

	cfg.S3.Profile = "node"
	cfg.S3.CredentialsFile = writeFile(t, "\ufeff"+strings.NewReplacer("default", "node", "\n", "\r\n").Replace(string(text)))
	fromFile := mustOpen(t, cfg, testTuning)

	words := strings.Fields(string(text))
	t.Setenv("AWS_ACCESS_KEY_ID", words[3])
	t.Setenv("AWS_SECRET_ACCESS_KEY", words[6])
	cfg.S3.CredentialsFile = ""
	fromEnvironment := mustOpen(t, cfg, testTuning)
	wantRequests(t, p, "")

	must(t, put(t, fromFile, partKey, nil))
	wantKeys(t, fromEnvironment, "", partKey)
}

func TestPrivateAuthority(t *testing.T) {
	server, err := s3server.StartTLS(t.TempDir())
	must(t, err)
	cfg := configFor(t, server)
	wantError(t, put(t, mustOpen(t, cfg, testTuning), partKey, nil), "s3.ca_file")

	cfg.S3.CAFile = writeFile(t, "no certificate")
	_, err = Open(cfg)
	wantError(t, err, "s3.ca_file", "no PEM certificate")

	cfg.S3.CAFile = server.CAFile
	s := mustOpen(t, cfg, testTuning)
	for _, size := range []int{100, multipartSize} {
		must(t, put(t, s, partKey, noise(size)))
		wantObject(t, s, partKey, noise(size))
	}
}
