package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

// stopTimeout is how long requests may go on after a stop. Clients resume the rest.
const stopTimeout = 10 * time.Second

// Callers who have not authenticated get this many lines of the log a second, after a
// first burst, so that they cannot fill its disk.
const anonymousLines, anonymousBurst = 1, 1000

// Server is the gateway.
type Server struct {
	config      config.Gateway
	service     string
	cluster     string
	certificate tls.Certificate
	admins      map[uint32]bool
	store       *store.Whole
	log         *slog.Logger
	// anonymousLog takes the lines that anyone who can connect may cause.
	anonymousLog *slog.Logger

	sessions sessions
	limits   *limits
	metrics  metrics
	health   health
}

// NewServer refuses a configuration under which no request could succeed.
func NewServer(ctx context.Context, cfg *config.Config, log *slog.Logger) (s *Server, err error) {
	g := cfg.Gateway
	if g.URL == "" {
		return nil, fmt.Errorf("%s: serve needs url under [gateway]", cfg.Path)
	}
	s = &Server{
		config: g, service: serviceName(g.URL), cluster: cfg.Cluster, log: log, sessions: newSessions(), limits: newLimits(g),
		anonymousLog: logging.Throttled(log, anonymousLines, anonymousBurst),
		metrics:      metrics{requests: map[string]int64{}},
		admins:       map[uint32]bool{0: true}, // root can read the MUNGE key, and so be anyone
	}
	if s.certificate, err = tls.LoadX509KeyPair(certificateFiles(cfg)); err != nil {
		return nil, fmt.Errorf("gateway.certificate_file and gateway.key_file: %w; name yours, or run jobcrash setup gateway", err)
	}
	for _, name := range g.Admins {
		uid, err := LookupUser(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("gateway.admins: %w", err)
		}
		s.admins[uid] = true
	}
	if uid, err := LookupUser(ctx, g.User); err != nil {
		return nil, fmt.Errorf("gateway.user: %w", err)
	} else if int(uid) != os.Geteuid() {
		return nil, fmt.Errorf("serve runs as uid %d, but only %s can decode users' credentials; run it as that user, or set gateway.user here and for the users", os.Geteuid(), g.User)
	}
	if g.AuditFile != "" {
		f, err := os.OpenFile(g.AuditFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, fmt.Errorf("gateway.audit_file: %w", err)
		}
		f.Close()
	}
	if s.store, err = store.OpenWhole(cfg); err != nil {
		return nil, err
	}
	if err := checkMunge(ctx, g.User); err != nil {
		return nil, fmt.Errorf("the gateway needs a running munged with the cluster's key: %w", err)
	}
	return s, nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+objectRoute, s.guarded(s.object))
	mux.Handle("GET "+listRoute, s.guarded(s.list))
	mux.Handle("GET "+foldersRoute, s.guarded(s.folders))
	mux.HandleFunc("GET "+healthRoute, s.serveHealth)
	mux.HandleFunc("GET "+metricsRoute, s.serveMetrics)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connectionOf(r).countRequest()
		if !strings.HasPrefix(r.URL.Path, "/v1/") {
			w.Header().Set("Connection", "close") // nobody authenticates by these routes
		}
		mux.ServeHTTP(w, r)
	})
}

// Serve answers requests until ctx ends, and then lets those under way finish.
func (s *Server) Serve(ctx context.Context) error {
	public, err := url.Parse(s.service)
	if err != nil {
		return fmt.Errorf("gateway.url: %w", err)
	}
	inner, err := net.Listen("tcp", cmp.Or(s.config.Listen, ":"+cmp.Or(public.Port(), "443")))
	if err != nil {
		return fmt.Errorf("gateway.listen: %w", err)
	}
	server := &http.Server{
		Handler:                      s.handler(),
		ConnContext:                  withConnection,
		DisableGeneralOptionsHandler: true,
		TLSConfig:                    &tls.Config{Certificates: []tls.Certificate{s.certificate}, MinVersion: tls.VersionTLS12},
		MaxHeaderBytes:               maxHeaderBytes,
		// This covers the handshake too. Each write moves the write deadline on.
		ReadTimeout: 10 * time.Second, WriteTimeout: 2*queueTimeout + stallTimeout, IdleTimeout: stallTimeout,
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10, WriteByteTimeout: stallTimeout},
		ErrorLog: slog.NewLogLogger(s.anonymousLog.Handler(), slog.LevelWarn),
	}
	s.log.Info("serving", "url", s.service, "listen", inner.Addr().String())
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(newListener(inner, &s.metrics.dropped), "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.log.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
