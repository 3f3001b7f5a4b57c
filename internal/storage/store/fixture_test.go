//go:build linux

package store

import (
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/test/s3server"
)

const (
	testPartSize  = 5 << 20 // the least that S3 allows
	multipartSize = 2*testPartSize + 17
)

var testTuning = tuning{
	dialTimeout: 10 * time.Second,
	idleTimeout: time.Minute,
	backoff:     backoff{first: time.Millisecond, timeout: time.Minute},
	partSize:    testPartSize,
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func startServer(t testing.TB) (*s3server.Server, *config.Config) {
	t.Helper()
	server, err := s3server.Start(t.TempDir())
	must(t, err)
	return server, configFor(t, server)
}

// configFor also stops the server when the test ends.
func configFor(t testing.TB, server *s3server.Server) *config.Config {
	t.Cleanup(server.Stop)
	cfg := config.Default()
	cfg.Store = "s3://" + server.Bucket + "/some/prefix"
	cfg.S3.Endpoint, cfg.S3.CredentialsFile = server.Endpoint, server.CredentialsFile
	return cfg
}

func fileConfig(dir string) *config.Config {
	return &config.Config{Store: "file://" + dir}
}

func mustOpen(t testing.TB, cfg *config.Config, tune tuning) Store {
	t.Helper()
	s, err := openWhole(cfg, tune)
	must(t, err)
	return s.Store
}

func mustOpenWhole(t testing.TB, cfg *config.Config) *Whole {
	t.Helper()
	s, err := openWhole(cfg, testTuning)
	must(t, err)
	return s
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func put(t testing.TB, s Store, key string, data []byte) error {
	return s.Put(t.Context(), key, bytes.NewReader(data), int64(len(data)), sha256.Sum256(data))
}

func get(t testing.TB, s Store, key string, offset, length int64) ([]byte, error) {
	src, err := s.Get(t.Context(), key, offset, length)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	return io.ReadAll(src)
}

func wantObject(t *testing.T, s Store, key string, want []byte) {
	t.Helper()
	if got, err := get(t, s, key, 0, -1); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: got %d bytes and error %v, want the %d that were put", key, len(got), err, len(want))
	}
}

// wantKeys takes the keys separated by spaces.
func wantKeys(t *testing.T, s Store, prefix, want string) {
	t.Helper()
	objects, err := s.List(t.Context(), prefix)
	var keys []string
	for _, o := range objects {
		keys = append(keys, o.Key)
	}
	if got := strings.Join(keys, " "); err != nil || got != want {
		t.Errorf("List(%q) = %q, %v; want %q", prefix, got, err, want)
	}
}

func wantFolders(t *testing.T, s Store, prefix, want string) {
	t.Helper()
	names, err := s.Folders(t.Context(), prefix)
	if got := strings.Join(names, " "); err != nil || got != want {
		t.Errorf("Folders(%q) = %q, %v; want %q", prefix, got, err, want)
	}
}
