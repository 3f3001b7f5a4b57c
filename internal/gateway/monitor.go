package gateway

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// metrics are open to all, so they hold no uid, key or count of denials: a user
// could watch that to tell another's job from none.
type metrics struct {
	decoded, sent atomic.Int64

	lock     sync.Mutex
	requests map[string]int64 // by labels
}

func (m *metrics) count(route string, status int, sent int64) {
	m.sent.Add(sent)
	m.lock.Lock()
	defer m.lock.Unlock()
	m.requests[fmt.Sprintf(`{route=%q,status="%d"}`, route, status)]++
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	s.metrics.lock.Lock()
	requests := maps.Clone(s.metrics.requests)
	s.metrics.lock.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, m := range []struct {
		name, kind, help string
		values           map[string]int64
	}{
		{"requests_total", "counter", "Requests that were answered.", requests},
		{"sent_bytes_total", "counter", "Bytes of objects and listings that were sent.", map[string]int64{"": s.metrics.sent.Load()}},
		{"credentials_total", "counter", "Credentials that were given to MUNGE to decode.", map[string]int64{"": s.metrics.decoded.Load()}},
		{"open_requests", "gauge", "Requests that are being served or wait.", map[string]int64{"": s.limits.open.Load()}},
	} {
		name := "jobcrash_gateway_" + m.name
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, m.help, m.kind)
		for _, labels := range slices.Sorted(maps.Keys(m.values)) {
			fmt.Fprintf(w, "%s%s %d\n", name, labels, m.values[labels])
		}
	}
}

// healthAge is how long a check holds, so that asking costs MUNGE and the store little.
const healthAge = 2 * time.Second

type health struct {
	lock    sync.Mutex
	checked time.Time
	fault   string
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	defer s.limits.open.Add(-1)
	if s.limits.open.Add(1) > maxOpen {
		http.Error(w, busy().Error(), http.StatusServiceUnavailable)
	} else if fault := s.fault(r.Context()); fault != "" {
		http.Error(w, fault, http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

func (s *Server) fault(ctx context.Context) string {
	h := &s.health
	h.lock.Lock()
	defer h.lock.Unlock()
	if time.Since(h.checked) < healthAge {
		return h.fault
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	h.fault = ""
	err := checkMunge(ctx, s.config.User)
	if err != nil {
		h.fault = "the gateway cannot reach MUNGE"
	} else if _, err = s.store.Folders(ctx, ""); err != nil {
		h.fault = "the gateway cannot read the store"
	}
	if h.checked = time.Now(); err != nil {
		s.log.Error(h.fault, "error", err)
	}
	return h.fault
}
