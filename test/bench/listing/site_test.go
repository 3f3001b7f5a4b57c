// Package listing_test measures jobcrash list, as root runs it, in a store that holds a year of a
// large cluster's failures. jobcrash keeps nothing between runs, so each is cold.
package listing_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/authority"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/s3server"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{}) }

// The sizes of the two stores. The small one has the latest jobs of the large one.
const small, large = 10_000, 100_000

// site has the stores in the lab's own /dev/shm, where a million files come and go quickly. They
// take about 2 GiB.
type site struct {
	*lab.T
	b    *testing.B
	s3   *s3server.Server
	jobs []job
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func newSite(b *testing.B) *site {
	if s3server.MinIO() {
		b.Fatal("the stores are written as files, which only versitygw serves")
	}
	s := &site{T: lab.Use(b), b: b, jobs: history(b, large)}
	dir, err := os.MkdirTemp("/dev/shm", "listing")
	must(b, err)
	b.Cleanup(func() { must(b, os.RemoveAll(dir)) })
	s.s3, err = s3server.Start(dir)
	must(b, err)
	b.Cleanup(s.s3.Stop)
	must(b, fill(s.folder(small), s.jobs[:small]))
	must(b, fill(s.folder(large), s.jobs))
	return s
}

func (s *site) folder(size int) string {
	return filepath.Join(s.s3.DataDir(), s.s3.Bucket, fmt.Sprint(size))
}

// write returns the path of a new configuration file.
func (s *site) write(text string) string {
	path := s.Dir(lab.Root) + "/jobcrash.toml"
	must(s.b, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) bucketAt(endpoint string, size int) string {
	return fmt.Sprintf("store = 's3://%s/%d'\n[s3]\nendpoint = %q\nregion = %q\ncredentials_file = %q\n",
		s.s3.Bucket, size, endpoint, s.s3.Region, s.s3.CredentialsFile)
}

// These return a configuration file for each way to a store.

func (s *site) bucket(size int) string { return s.write(s.bucketAt(s.s3.Endpoint, size)) }

func (s *site) directory(size int) string { return s.write("store = 'file://" + s.folder(size) + "'") }

func (s *site) gateway(size int) string {
	dir := s.Dir(lab.Root)
	tls, err := authority.New(dir)
	must(s.b, err)
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.b, err)
	must(s.b, port.Close())
	file := s.write(s.bucketAt(s.s3.Endpoint, size) + fmt.Sprintf(
		"[gateway]\nurl = 'https://%s'\nlisten = '%[1]s'\nca_file = %q\ncertificate_file = %q\nkey_file = %q\naudit_file = '%s/audit'\n",
		port.Addr(), tls.CA, tls.Certificate, tls.Key, dir))
	ctx, stop := context.WithCancel(context.Background())
	serve := s.Cmd(ctx, lab.Command{Args: []string{"jobcrash", "serve", "--config", file}})
	serve.Stderr = os.Stderr
	must(s.b, serve.Start())
	s.b.Cleanup(func() {
		stop()
		_ = serve.Wait() // it was killed
	})
	s.Await("the gateway to listen", func() bool {
		log, _ := os.ReadFile(dir + "/audit") // there is none until it starts
		return strings.Contains(string(log), "serving")
	})
	return file
}

// distant is the bucket behind a proxy that counts requests, and delays each by 10 ms.
func (s *site) distant(size int, requests *atomic.Int64) string {
	endpoint, err := url.Parse(s.s3.Endpoint)
	must(s.b, err)
	next := httputil.NewSingleHostReverseProxy(endpoint)
	next.Transport = &http.Transport{MaxIdleConnsPerHost: 128}
	next.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) } // a list may leave early
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		time.Sleep(10 * time.Millisecond)
		next.ServeHTTP(w, r)
	}))
	s.b.Cleanup(proxy.Close)
	return s.write(s.bucketAt(proxy.URL, size))
}
