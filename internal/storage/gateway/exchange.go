package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// refusal is an error that the caller is told of. Any other error may name the bucket, so only the
// log gets it.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// exchange is one request and its response, with what the audit log says of them.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	caller  *caller // nil until known
	proof   string
	denied  bool // something was withheld, which the caller is not told
	sent    int64
}

// Write sets a deadline for each piece, since a whole core may take hours.
func (x *exchange) Write(p []byte) (int, error) {
	control := http.NewResponseController(x.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(stallTimeout)) // both HTTP versions have one
	n, err := x.ResponseWriter.Write(p)
	x.sent += int64(n)
	return n, err
}

// guarded turns a route that reads the store into a handler.
func (s *Server) guarded(route func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x, start := &exchange{ResponseWriter: w, request: r}, time.Now()
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := s.admit(x, route)
		answer, told := errors.AsType[refusal](err)
		switch {
		case err == nil || x.sent > 0:
			answer.status = http.StatusOK
		case r.Context().Err() != nil:
			answer.status = statusClientGone
		case !told:
			answer = refusal{http.StatusBadGateway, "the gateway cannot read the store; its log says why"}
		}
		s.metrics.count(r.URL.Path, answer.status, x.sent)
		s.audit(x, answer.status, err, time.Since(start))
		switch {
		case err == nil:
		case answer.message == "" || x.sent > 0:
			panic(http.ErrAbortHandler) // so that a part of the answer cannot pass for all of it
		default:
			refuse(x, answer)
		}
	}
}

// statusClientGone is logged, as nginx does, for a client that did not wait.
const statusClientGone = 499

func (s *Server) admit(x *exchange, route func(*exchange) error) error {
	if x.request.ContentLength != 0 {
		return refusal{http.StatusRequestEntityTooLarge, "a request has no body"}
	}
	if err := s.authenticate(x); err != nil {
		return err
	}
	defer s.limits.open.Add(-1)
	if s.limits.open.Add(1) > maxOpen {
		return busy()
	}
	release, err := s.limits.acquire(x.request.Context(), x.caller.uid)
	if err != nil {
		return err
	}
	defer release()
	return route(x)
}

func refuse(w http.ResponseWriter, r refusal) {
	switch r.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", mungeScheme)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, r.message, r.status)
}

func (s *Server) audit(x *exchange, status int, err error, took time.Duration) {
	level, fields := slog.LevelInfo, []any{"remote", x.request.RemoteAddr}
	if x.caller != nil {
		fields = append(fields, "uid", x.caller.uid, "admin", x.caller.admin, "auth", x.proof)
	}
	fields = append(fields, "route", x.request.URL.Path)
	query := x.request.URL.Query()
	for _, name := range []string{"key", "prefix", "offset", "length"} {
		if query.Has(name) {
			fields = append(fields, name, fmt.Sprintf("%.1024s", query.Get(name)))
		}
	}
	fields = append(fields, "status", status, "denied", x.denied, "bytes", x.sent, "ms", took.Milliseconds())
	if err != nil {
		fields = append(fields, "error", err.Error())
	}
	if status == http.StatusBadGateway {
		level = slog.LevelError
	}
	log := s.log
	if x.caller == nil {
		log = s.anonymousLog
	}
	log.Log(x.request.Context(), level, "request", fields...)
}
