package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func (s fileStore) List(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	add := func(_ *trail, key string, info fs.FileInfo) error {
		objects = append(objects, Object{keyOf(key), info.Size(), info.ModTime()})
		return nil
	}
	err := s.search(ctx, prefix, search{IsKey, hidden, add})
	if own, ok := ownPath(prefix, os.Geteuid()); ok && errors.Is(err, fs.ErrPermission) {
		err = s.search(ctx, own, search{func(path string) bool { return IsKey(keyOf(path)) }, hidden, add})
	}
	if err != nil && !hidden(err) {
		return nil, s.explain("list", prefix, err)
	}
	return objects, nil
}

// walk passes over files that a user has put in their own folder, or one vast
// sparse file would make prune delete everyone's jobs. A folder that it may not
// read is an error, since its callers answer for the whole store.
func (s fileStore) walk(ctx context.Context, prefix string, visit func(Object) error) error {
	err := s.search(ctx, prefix, search{IsKey, absent, func(t *trail, key string, info fs.FileInfo) error {
		if owner := ownerOf(info); owner != 0 && len(t.folders) > 1 {
			if cluster, err := t.folders[1].Stat("."); err != nil || ownerOf(cluster) != owner {
				return err
			}
		}
		return visit(Object{key, info.Size(), info.ModTime()})
	}})
	return s.explainWhole(prefix, err)
}

func (s fileStore) explainWhole(prefix string, err error) error {
	if absent(err) {
		return nil
	} else if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; this needs root, on a mount without root_squash", err)
	}
	return s.explain("list", prefix, err)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// search is a way through the folders.
type search struct {
	wanted   func(path string) bool // it bounds the depth too
	harmless func(error) bool
	// visit is given a file in the trail's last folder.
	visit func(t *trail, path string, info fs.FileInfo) error
}

// search visits the files whose paths start with prefix.
func (s fileStore) search(ctx context.Context, prefix string, how search) error {
	t, start, err := s.follow(prefix, (*trail).enter)
	defer t.close()
	if err != nil {
		return err
	}
	return t.search(ctx, start, how)
}

func (t *trail) search(ctx context.Context, start string, how search) error {
	entries, err := fs.ReadDir(t.last().FS(), ".")
	if err != nil {
		return err
	}
	folder := path.Join(t.names...)
	for _, entry := range entries {
		key := path.Join(folder, entry.Name())
		if !strings.HasPrefix(entry.Name(), start) || !how.wanted(key) {
			continue
		}
		info, err := t.last().Lstat(entry.Name())
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
		case info.Mode().IsRegular():
			err = how.visit(t, key, info)
		case info.IsDir():
			if err = t.enter(entry.Name()); err == nil {
				err = t.search(ctx, "", how)
				t.leave()
			}
		}
		if err != nil && !how.harmless(err) {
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
	folders := lists.Where(entries, func(e fs.DirEntry) bool { return e.IsDir() && IsKey(e.Name()) })
	return lists.Map(folders, fs.DirEntry.Name), nil
}

// hidden reports whether err is about something gone, or another user's.
func hidden(err error) bool {
	return absent(err) || errors.Is(err, fs.ErrPermission)
}

func (s fileStore) uploads(ctx context.Context) ([]Upload, error) {
	var uploads []Upload
	err := s.search(ctx, "", search{isOurs, absent, func(_ *trail, path string, info fs.FileInfo) error {
		if strings.HasPrefix(info.Name(), temporaryPrefix) {
			uploads = append(uploads, Upload{Key: path, Since: info.ModTime()})
		}
		return nil
	}})
	return uploads, s.explainWhole("", err)
}

func (s fileStore) discard(_ context.Context, u Upload) error { return s.remove(u.Key) }
