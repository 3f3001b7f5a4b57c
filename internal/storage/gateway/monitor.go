package gateway

import (
	"cmp"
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
	decoded, sent, dropped atomic.Int64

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
		{"dropped_connections_total", "counter", "Unauthenticated connections that were closed to make room.", map[string]int64{"": s.metrics.dropped.Load()}},
		{"open_requests", "gauge", "Authenticated requests that are being served or wait.", map[string]int64{"": s.limits.open.Load()}},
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
	lock    sync.Mutex // of whoever is checking
	checked time.Time
	fault   atomic.Value // a string, once checked
}

// serveHealth makes only one caller wait for a check. The others get the last result.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	h := &s.health
	if h.lock.TryLock() {
		if time.Since(h.checked) >= healthAge {
			h.fault.Store(s.fault(r.Context()))
			h.checked = time.Now()
		}
		h.lock.Unlock()
	}
	if fault, checked := h.fault.Load().(string); !checked || fault != "" {
		http.Error(w, cmp.Or(fault, "the gateway is starting"), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

func (s *Server) fault(ctx context.Context) (fault string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	err := checkMunge(ctx, s.config.User)
	if err != nil {
		fault = "the gateway cannot reach MUNGE"
	} else if _, err = s.store.Folders(ctx, ""); err != nil {
		fault = "the gateway cannot read the store"
	}
	if err != nil {
		s.log.Error(fault, "error", err)
	}
	return fault
}
