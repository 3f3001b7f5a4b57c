package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strings"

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
	c, err := newConnection(cfg)
	if err != nil {
		return nil, err
	}
	return store.Checked(client{c}), nil
}

// client is the store as the gateway shows it to this user.
type client struct{ *connection }

var errReadOnly = errors.New("the gateway only reads")

func (client) Put(context.Context, string, io.ReaderAt, int64, [32]byte) error { return errReadOnly }

func (client) Delete(context.Context, string) error { return errReadOnly }

func (c client) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	body, err := c.get(ctx, objectRoute, url.Values{"key": {key}, "offset": {fmt.Sprint(offset)}, "length": {fmt.Sprint(length)}})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errRange) {
		err = fmt.Errorf("get %s: %w", key, err)
	}
	return body, err
}

func (c client) List(ctx context.Context, prefix string) ([]store.Object, error) {
	body, err := c.get(ctx, listRoute, url.Values{"prefix": {prefix}})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var objects []store.Object
	for lines := json.NewDecoder(body); ; {
		var o listed
		if err := lines.Decode(&o); err == io.EOF {
			break
		} else if err != nil {
			return nil, fmt.Errorf("list %s: %w", prefix, err)
		}
		objects = append(objects, store.Object(o))
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

func (c client) Folders(ctx context.Context, prefix string) (names []string, err error) {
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
