package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/gateway"
	"github.com/jobcrash/jobcrash/test/lab"
)

// large is more than the sockets and HTTP/2 hold for a reader that has paused.
const large = 24 << 20

// status returns 0 for a request that got no answer.
func (s *site) status(ctx context.Context, uri, authorization string, body io.Reader) int {
	response, err := s.send(ctx, uri, authorization, body)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestSizeAndRateLimits(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "user_rate = 1")
	const uri = "/v1/folders"
	if got := s.status(t.Context(), uri, "", strings.NewReader("x")); got != http.StatusRequestEntityTooLarge {
		t.Errorf("a body: %d", got)
	}
	if got := s.status(t.Context(), uri, strings.Repeat("x", 20<<10), nil); got != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a long header: %d", got)
	}

	statuses := make(chan int, 40)
	var credentials []string
	for range cap(statuses) {
		credentials = append(credentials, s.credential(lab.User1, uri))
	}
	for _, credential := range credentials {
		go func() { statuses <- s.status(t.Context(), uri, credential, nil) }()
	}
	for served := 0; <-statuses != http.StatusTooManyRequests; {
		if served++; served == cap(statuses) {
			t.Fatal("no request of the burst was refused")
		}
	}
	if a := s.getAs(lab.User2, uri); a.Status != http.StatusOK {
		t.Errorf("another user meanwhile: %+v", a)
	}
}

func TestSlowReaderHoldsUpOnlyItsUser(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, fileStore(l), "user_requests = 1\nrequests = 2")
	put(t, s.store, "lab/60901/7/a", make([]byte, large))
	const uri = "/v1/object?key=lab/60901/7/a"
	paused, err := s.send(t.Context(), uri, s.credential(lab.User1, uri), nil)
	must(t, err)
	next, credential := make(chan int, 1), s.credential(lab.User1, uri)
	go func() { next <- s.status(t.Context(), uri, credential, nil) }()
	l.Await("a request to wait", func() bool { return len(next) > 0 || strings.Contains(s.get("/metrics", "").Body, "open_requests 2\n") })
	if a := s.getAs(lab.User2, "/v1/folders"); a.Status != http.StatusOK || len(next) > 0 {
		t.Errorf("another user got %+v, and %d were served out of turn", a, len(next))
	}
	must(t, paused.Body.Close())
	if got := <-next; got != http.StatusOK {
		t.Errorf("the request that waited: %d", got)
	}
}

func TestReadOutlastsARestart(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, fileStore(l), "")
	data := noise(large)
	put(t, s.store, "lab/60901/7/a", data)
	cfg, err := config.Load(s.dir + "/user.toml")
	must(t, err)
	remote, err := gateway.OpenStore(cfg)
	must(t, err)
	body, err := remote.Get(t.Context(), "lab/60901/7/a", 0, -1)
	must(t, err)
	defer body.Close()
	s.kill()
	s.start()
	if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	wantText(t, s.audit(), "the session has ended")
	if _, err := remote.Get(t.Context(), "lab/60901/7/a", large, 1); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("past the end: %v", err)
	}
	must(t, s.serve.Process.Signal(syscall.SIGTERM))
	must(t, s.serve.Wait())
}

func TestStoreThatIsGoneIsNoMissingJob(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.Root)
	s := newSite(t, l, "store = 'file://"+dir+"'\n", "")
	if a := s.get("/healthz", ""); a.Status != http.StatusOK {
		t.Errorf("at first: %+v", a)
	}
	must(t, os.Remove(dir))
	if out := l.Exec(s.command(lab.User1, "show", "7")); !strings.Contains(out.Stderr, "cannot read the store") || strings.Contains(out.Stderr, dir) {
		t.Errorf("got %+v", out)
	}
	l.Await("the health route to notice", func() bool { return s.get("/healthz", "").Status == http.StatusServiceUnavailable })
	wantText(t, s.audit(), dir+" does not exist")
}
