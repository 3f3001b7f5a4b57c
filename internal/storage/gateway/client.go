package gateway

import (
	"context"
	"crypto/tls"
	"encoding/json"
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

// OpenStore returns what the reading verbs read: the gateway if cfg names one, or
// else the store itself. It sends nothing over the network.
func OpenStore(cfg *config.Config) (store.Store, error) {
	if cfg.Gateway.URL == "" {
		s, err := store.Open(cfg)
		if errors.Is(err, store.ErrKeysDenied) {
			err = fmt.Errorf("%w\nUsers read their jobs through the gateway, and %s names none. An administrator sets gateway.url there and runs: jobcrash setup gateway", err, cfg.Path)
		}
		return s, err
	}
	return newClient(cfg)
}

var errReadOnly = errors.New("the gateway only reads")

func (*client) Put(context.Context, string, io.ReaderAt, int64, [32]byte) error { return errReadOnly }

func (*client) Delete(context.Context, string) error { return errReadOnly }

func (c *client) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	body, err := c.get(ctx, objectRoute, url.Values{"key": {key}, "offset": {fmt.Sprint(offset)}, "length": {fmt.Sprint(length)}})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errRange) {
		err = fmt.Errorf("get %s: %w", key, err)
	}
	return body, err
}

func (c *client) List(ctx context.Context, prefix string) ([]store.Object, error) {
	body, err := c.get(ctx, listRoute, url.Values{"prefix": {prefix}})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var objects []store.Object
	for lines := json.NewDecoder(body); ; {
		var o listed
		if err := lines.Decode(&o); err == io.EOF {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("list %s: %w", prefix, err)
		}
		objects = append(objects, store.Object(o))
	}
}

func (c *client) Folders(ctx context.Context, prefix string) (names []string, err error) {
	body, err := c.get(ctx, foldersRoute, url.Values{"prefix": {prefix}})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&names); err != nil {
		return nil, fmt.Errorf("list %s: %w", prefix, err)
	}
	return names, nil
}

// busyTimeout is how long a client goes on asking a gateway that tells it to wait.
const busyTimeout = 5 * time.Minute

var errRange = fmt.Errorf("the range is past the object's end: %w", io.ErrUnexpectedEOF)

// client is the store as the gateway shows it to this user.
type client struct {
	service, decoder string
	certificate      string // where the gateway's own is looked for
	// transport follows no redirect and uses no proxy: the gateway is in the cluster.
	transport http.RoundTripper
	session   atomic.Value // a string
}

func newClient(cfg *config.Config) (_ store.Store, err error) {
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
	c := &client{service: serviceName(cfg.Gateway.URL), decoder: cfg.Gateway.User, certificate: beside(cfg, certificateName),
		transport: store.Watched(transport, time.Minute)}
	c.session.Store("")
	return store.Checked(c), nil
}

// get returns the body of a request that succeeded.
func (c *client) get(ctx context.Context, route string, query url.Values) (io.ReadCloser, error) {
	session := c.session.Load().(string)
	for deadline := time.Now().Add(busyTimeout); ; {
		response, err := c.send(ctx, route+"?"+query.Encode(), session)
		if err != nil {
			return nil, err
		}
		if fresh := response.Header.Get(sessionHeader); fresh != "" {
			c.session.Store(fresh)
		}
		if response.StatusCode == http.StatusOK {
			return store.MapErrors(response.Body, c.broken), nil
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

func (c *client) send(ctx context.Context, uri, session string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.service+uri, nil)
	if err != nil {
		return nil, fmt.Errorf("gateway.url: %w", err)
	}
	authorization := sessionScheme + " " + session
	if session == "" {
		credential, err := encode(ctx, c.decoder, credentialPayload(c.service, uri))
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

func (c *client) refused(route string, status int, text string) error {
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

// broken marks a failure of the connection as worth another attempt.
func (c *client) broken(err error) error {
	return store.Transient(fmt.Errorf("gateway %s: %w; check that it is up and gateway.url is right", c.service, err))
}
