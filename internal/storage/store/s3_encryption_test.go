//go:build linux

package store

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobcrash/jobcrash/test/s3server"
)

// onDisk reports whether any of a server's files holds text.
func onDisk(t *testing.T, server *s3server.Server, text []byte) (found bool) {
	must(t, filepath.WalkDir(server.DataDir(), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // folders, and files that the server has since removed
		found = found || bytes.Contains(data, text)
		return nil
	}))
	return found
}

// MinIO encrypts. versitygw ignores the request, which must not pass for success.
func TestEncryption(t *testing.T) {
	server, err := s3server.StartTLS(t.TempDir())
	must(t, err)
	cfg := configFor(t, server)
	cfg.S3.CAFile = server.CAFile
	reader := mustOpen(t, cfg, testTuning)
	for _, c := range [][2]string{{"sse-s3", ""}, {"sse-kms", s3server.KMSKey}, {"", ""}} {
		cfg.S3.Encryption, cfg.S3.KMSKey = c[0], c[1]
		for _, size := range []int{100, testPartSize + 1} {
			data := noise(size)
			err := put(t, mustOpen(t, cfg, testTuning), partKey, data)
			if c[0] != "" && !s3server.MinIO() {
				wantError(t, err, "did not confirm", "s3.encryption")
				if onDisk(t, server, data[:64]) {
					t.Errorf("%s: %d bytes were left in the clear", c[0], size)
				}
				continue
			}
			must(t, err)
			wantObject(t, reader, partKey, data)
			if got, err := get(t, reader, partKey, 33, 50); err != nil || !bytes.Equal(got, data[33:83]) {
				t.Errorf("%q, %d bytes: a range gave %x, %v", c[0], size, got, err)
			}
			if clear := onDisk(t, server, data[:64]); clear != (c[0] == "") {
				t.Errorf("%q, %d bytes: in the clear on the server's disk: %v", c[0], size, clear)
			}
		}
	}
	cfg.S3.Encryption, cfg.S3.KMSKey = "sse-kms", "absent"
	wantError(t, put(t, mustOpen(t, cfg, testTuning), partKey, noise(9)), "s3.encryption")
}
