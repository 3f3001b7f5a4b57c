package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

func (s *Server) object(x *exchange) error {
	query := x.request.URL.Query()
	key := query.Get("key")
	offset, offsetErr := strconv.ParseInt(cmp.Or(query.Get("offset"), "0"), 10, 63)
	length, lengthErr := strconv.ParseInt(cmp.Or(query.Get("length"), "-1"), 10, 63)
	if !store.IsKey(key) || offsetErr != nil || lengthErr != nil || offset < 0 || length < -1 {
		return refusal{http.StatusBadRequest, "the key, offset or length is not valid"}
	}
	notFound := refusal{http.StatusNotFound, "there is no such object"}
	if x.denied = !x.caller.sees(key); x.denied {
		return notFound
	}
	body, err := s.store.Get(x.request.Context(), key, offset, length)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return notFound
	case errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, store.ErrUnavailable):
		return refusal{http.StatusRequestedRangeNotSatisfiable, "the range is past the object's end"}
	case err != nil:
		return err
	}
	defer body.Close()
	x.Header().Set("Content-Type", "application/octet-stream")
	if length >= 0 {
		x.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	}
	_, err = io.Copy(x, body)
	return err
}

// list sends each object as the store names it, so that no listing is held in memory.
func (s *Server) list(x *exchange) error {
	prefix := x.request.URL.Query().Get("prefix")
	if !store.IsPrefix(prefix) {
		return badPrefix()
	}
	x.Header().Set("Content-Type", "application/jsonl")
	if searches, err := x.caller.searches(prefix); !searches {
		// Each user's list asks whether the calendar is theirs to read.
		cluster, _, _ := strings.Cut(prefix, "/")
		x.denied = prefix != storekey.CompleteKey(cluster)
		return err
	}
	lines := json.NewEncoder(x)
	return s.store.Walk(x.request.Context(), prefix, func(o store.Object) error {
		if !x.caller.sees(o.Key) {
			x.denied = !x.caller.admin
			return nil
		}
		return lines.Encode(listed(o))
	})
}

func (s *Server) folders(x *exchange) error {
	prefix := x.request.URL.Query().Get("prefix")
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	if !store.IsPrefix(prefix) {
		return badPrefix()
	}
	names, err := s.visibleFolders(x.request.Context(), *x.caller, prefix)
	if err != nil {
		return err
	}
	x.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(x).Encode(append([]string{}, names...))
}

func badPrefix() error { return refusal{http.StatusBadRequest, "the prefix is not valid"} }

// visibleFolders are those that a store with only the caller's jobs would have,
// but for the index.
func (s *Server) visibleFolders(ctx context.Context, c caller, prefix string) (names []string, err error) {
	depth := strings.Count(prefix, "/")
	switch {
	case c.sees(prefix):
		names, err = s.store.Folders(ctx, prefix)
		return slices.DeleteFunc(names, func(name string) bool { return !c.sees(prefix + name + "/") }), err
	case depth == 0:
		names, err = s.store.Folders(ctx, prefix)
	case depth == 1:
		names = []string{c.folder()}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		cluster, _, _ := strings.Cut(prefix+name, "/")
		own := storekey.UserPrefix(cluster, c.uid)
		if !c.sees(own) {
			return true
		}
		found, findErr := s.holdsAny(ctx, own)
		err = cmp.Or(err, findErr)
		return !found
	})
	return names, err
}

func (s *Server) holdsAny(ctx context.Context, prefix string) (bool, error) {
	err := s.store.Walk(ctx, prefix, func(store.Object) error { return fs.SkipAll })
	if errors.Is(err, fs.SkipAll) {
		return true, nil
	}
	return false, err
}
