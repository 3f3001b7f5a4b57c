package store

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
)

func newTransport(secure bool, caFile string, t tuning) (http.RoundTripper, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = (&net.Dialer{Timeout: t.dialTimeout}).DialContext
	transport.MaxIdleConnsPerHost = 128 // a list has more requests under way than the 16 that minio-go keeps
	transport.ResponseHeaderTimeout = 0 // idleTransport covers it
	if secure && caFile != "" {
		if transport.TLSClientConfig.RootCAs, err = Authorities(caFile); err != nil {
			return nil, fmt.Errorf("s3.ca_file: %w", err)
		}
	}
	return idleTransport{transport, t.idleTimeout}, nil
}

// Authorities returns the system's certificates and those of a PEM file.
func Authorities(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// idleTransport ends a request when the server keeps it waiting too long for
// one step; minio-go would wait for a body for ever. Time that the caller takes
// to supply or consume bytes does not count.
type idleTransport struct {
	next    http.RoundTripper
	timeout time.Duration
}

// Watched ends each request that next keeps waiting for longer than timeout.
func Watched(next http.RoundTripper, timeout time.Duration) http.RoundTripper {
	return idleTransport{next, timeout}
}

type idleTimeoutKey struct{}

// withIdleTimeout overrides the time-out for the requests made under ctx.
func withIdleTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, idleTimeoutKey{}, timeout)
}

func (t idleTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	timeout, ok := request.Context().Value(idleTimeoutKey{}).(time.Duration)
	if !ok {
		timeout = t.timeout
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("the connection stalled for %v", timeout)) })
	wait, rest := func() { timer.Reset(timeout) }, func() { timer.Stop() }

	request = request.WithContext(ctx)
	if request.Body != nil {
		request.Body = watchedBody{request.Body, rest, wait, func() {}}
	}
	response, err := t.next.RoundTrip(request)
	rest()
	if err != nil {
		cancel(nil)
		return nil, err
	}
	response.Body = watchedBody{response.Body, wait, rest, func() { cancel(nil) }}
	return response, nil
}

// watchedBody reports the start and end of each Read, and the Close.
type watchedBody struct {
	src                   io.ReadCloser
	before, after, closed func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.before()
	defer b.after()
	return b.src.Read(p)
}

func (b watchedBody) Close() error {
	defer b.closed()
	return b.src.Close()
}
