//go:build linux

package store

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// fault handles one request in place of the server, to which it may pass it on.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// proxy stands before the real server, and spoils chosen requests.
type proxy struct {
	server http.Handler

	lock    sync.Mutex
	faults  []fault // one for each coming request; nil lets it through
	methods []string
}

func newProxy(t *testing.T, cfg *config.Config) *proxy {
	t.Helper()
	target, err := url.Parse(cfg.S3.Endpoint)
	must(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	server.ErrorLog = log.New(io.Discard, "", 0)
	return &proxy{server: server}
}

// startProxy starts a server behind a proxy, and returns the way to the proxy.
func startProxy(t *testing.T) (*proxy, *config.Config) {
	t.Helper()
	_, cfg := startServer(t)
	p := newProxy(t, cfg)
	front := httptest.NewServer(p)
	t.Cleanup(front.Close)
	cfg.S3.Endpoint = front.URL
	return p, cfg
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var next fault
	p.lock.Lock()
	p.methods = append(p.methods, r.Method)
	if len(p.faults) > 0 {
		next, p.faults = p.faults[0], p.faults[1:]
	}
	p.lock.Unlock()
	if next == nil {
		p.server.ServeHTTP(w, r)
	} else {
		next(w, r, p.server)
	}
}

// plan sets the faults to come, and forgets the requests so far.
func (p *proxy) plan(faults ...fault) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.faults, p.methods = faults, nil
}

func (p *proxy) seen() []string {
	p.lock.Lock()
	defer p.lock.Unlock()
	return p.methods
}

func status(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// stall neither reads nor answers until the test ends.
func stall(t *testing.T) fault {
	return func(http.ResponseWriter, *http.Request, http.Handler) { <-t.Context().Done() }
}

// cutBody sends the first n bytes of the response, and goes on with then.
func cutBody(n int, then fault) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(n))
		_ = http.NewResponseController(w).Flush()
		then(w, r, server)
	}
}

// loseAnswer lets the server act, but not the client hear of it.
func loseAnswer(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func corruptUpload(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.Body = flipped{r.Body}
	server.ServeHTTP(w, r)
}

type flipped struct{ io.ReadCloser }

func (f flipped) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	if n > 0 {
		p[0] ^= 1
	}
	return n, err
}

// dropRange answers as a proxy that knows nothing of ranges would.
func dropRange(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
	_, _ = io.WriteString(w, "the whole object")
}
