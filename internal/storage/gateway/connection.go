package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

// busyPatience is how long a client goes on asking a gateway that tells it to wait.
const busyPatience = 5 * time.Minute

var errRange = fmt.Errorf("the range is past the object's end: %w", io.ErrUnexpectedEOF)

// connection makes authenticated requests.
type connection struct {
	service, decoder string
	certificate      string // where the gateway's own is looked for
	// transport follows no redirect and uses no proxy: the gateway is in the cluster.
	transport http.RoundTripper
	session   atomic.Value // a string
}

func newConnection(cfg *config.Config) (c *connection, err error) {
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		// With HTTP/2, all of a fetch's requests share one handshake.
		ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, DisableCompression: true,
		HTTP2: &http.HTTP2Config{SendPingTimeout: stallTimeout},
	}
	if file := authorityFile(cfg); file != "" {
		if transport.TLSClientConfig.RootCAs, err = store.Authorities(file); err != nil {
			return nil, fmt.Errorf("gateway.ca_file: %s", err.Error()) // fs.ErrNotExist would read as a missing job
		}
	}
	c = &connection{service: serviceName(cfg.Gateway.URL), decoder: cfg.Gateway.User, certificate: beside(cfg, certificateName),
		transport: store.Watched(transport, time.Minute)}
	c.session.Store("")
	return c, nil
}

// get returns the body of a request that succeeded.
func (c *connection) get(ctx context.Context, route string, query url.Values) (io.ReadCloser, error) {
	session := c.session.Load().(string)
	for deadline := time.Now().Add(busyPatience); ; {
		response, err := c.send(ctx, route+"?"+query.Encode(), session)
		if err != nil {
			return nil, err
		}
		if fresh := response.Header.Get(sessionHeader); fresh != "" {
			c.session.Store(fresh)
		}
		if response.StatusCode == http.StatusOK {
			return resumable{response.Body, c}, nil
		}
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status alone will do
		response.Body.Close()
		switch {
		case time.Now().After(deadline):
		case response.StatusCode == http.StatusUnauthorized && session != "":
			// A session holds on one connection, and the transport chooses which is used.
			c.session.CompareAndSwap(session, "")
			session = ""
			continue
		case response.Header.Get("Retry-After") != "":
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(time.Second/2 + rand.N(time.Second)):
				session = c.session.Load().(string)
				continue
			}
		}
		return nil, c.refused(route, response.StatusCode, strings.Join(strings.Fields(string(text)), " "))
	}
}

func (c *connection) send(ctx context.Context, uri, session string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.service+uri, nil)
	if err != nil {
		return nil, fmt.Errorf("gateway.url: %w", err)
	}
	authorization := sessionScheme + " " + session
	if session == "" {
		credential, err := encode(ctx, c.decoder, purpose(c.service, uri))
		if err != nil {
			return nil, fmt.Errorf("the gateway knows users by MUNGE, so run this on a machine of the cluster: %s", err.Error())
		}
		authorization = mungeScheme + " " + credential
	}
	request.Header.Set("Authorization", authorization)
	response, err := c.transport.RoundTrip(request)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("gateway %s: %w; check gateway.url, and copy %s from the gateway's host or name a private authority in gateway.ca_file",
			c.service, err, c.certificate)
	} else if err != nil {
		return nil, c.broken(err)
	}
	return response, nil
}

func (c *connection) refused(route string, status int, text string) error {
	err := fmt.Errorf("gateway %s: %s (status %d)", c.service, text, status)
	switch {
	case status == http.StatusNotFound && route == objectRoute:
		return fs.ErrNotExist
	case status == http.StatusRequestedRangeNotSatisfiable:
		return errRange
	case status >= http.StatusInternalServerError:
		return store.Transient(err)
	}
	return err
}

func (c *connection) broken(err error) error {
	return store.Transient(fmt.Errorf("gateway %s: %w; check that it is up and gateway.url is right", c.service, err))
}

// resumable marks a broken response as worth asking for again.
type resumable struct {
	io.ReadCloser
	connection *connection
}

func (r resumable) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = r.connection.broken(err)
	}
	return n, err
}
