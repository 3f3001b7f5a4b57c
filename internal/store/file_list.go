package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
)

func (s fileStore) List(ctx context.Context, prefix string) ([]Object, error) {
	t, start, err := s.follow(prefix, (*trail).enter)
	defer t.close()
	var objects []Object
	if err == nil {
		err = collect(ctx, t, start, &objects)
	}
	if err != nil && !hidden(err) {
		return nil, s.explain("list", prefix, err)
	}
	sortByKey(objects)
	return objects, nil
}

// collect adds the objects in and below those entries of the trail's last
// folder whose names begin with start.
func collect(ctx context.Context, t *trail, start string, objects *[]Object) error {
	entries, err := fs.ReadDir(t.last().FS(), ".")
	if err != nil {
		return err
	}
	folder := path.Join(t.names...)
	for _, entry := range entries {
		key := path.Join(folder, entry.Name())
		// isKey also hides temporary files, and bounds the depth.
		if !strings.HasPrefix(entry.Name(), start) || !isKey(key) {
			continue
		}
		info, err := t.last().Lstat(entry.Name())
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
		case info.Mode().IsRegular():
			*objects = append(*objects, Object{key, info.Size(), info.ModTime()})
		case info.IsDir():
			if err = t.enter(entry.Name()); err == nil {
				err = collect(ctx, t, "", objects)
				t.leave()
			}
		}
		if err != nil && !hidden(err) {
			return err
		}
	}
	return nil
}

func (s fileStore) Folders(_ context.Context, prefix string) ([]string, error) {
	t, _, err := s.follow(prefix, (*trail).enter)
	defer t.close()
	var entries []fs.DirEntry
	if err == nil {
		entries, err = fs.ReadDir(t.last().FS(), ".")
	}
	if err != nil && !hidden(err) {
		return nil, s.explain("list", prefix, err)
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && isKey(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// hidden reports whether err is about something gone, or another user's.
func hidden(err error) bool {
	return absent(err) || errors.Is(err, fs.ErrPermission)
}
