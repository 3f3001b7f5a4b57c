//go:build linux

package store

import (
	"crypto/sha256"
	"io"
	"syscall"
	"testing"
)

// BenchmarkOver5GiB puts and gets an object too large for one S3 request, and
// reports the process's peak memory. It needs 11 GiB of disk.
func BenchmarkOver5GiB(b *testing.B) {
	const size = 5<<30 + 12345
	_, cfg := startServer(b)
	s, err := Open(cfg)
	must(b, err)
	zeros, hash := probe(func() {}), sha256.New()
	must(b, copySection(b.Context(), hash, zeros, 0, size))
	sum := [32]byte(hash.Sum(nil))

	b.SetBytes(2 * size)
	for b.Loop() {
		must(b, s.Put(b.Context(), partKey, zeros, size, sum))
		src, err := s.Get(b.Context(), partKey, 0, -1)
		must(b, err)
		hash.Reset()
		_, err = io.Copy(hash, src)
		must(b, err)
		must(b, src.Close())
		must(b, checkSum(hash, sum))
	}
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
}
