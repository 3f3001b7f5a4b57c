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
	add := func(_ *openPath, key string, info fs.FileInfo) error {
		objects = append(objects, Object{keyOf(key), info.Size(), info.ModTime()})
		return nil
	}
	err := s.search(ctx, prefix, search{IsKey, isInvisible, add})
	if own, ok := ownPath(prefix, os.Geteuid()); ok && errors.Is(err, fs.ErrPermission) {
		err = s.search(ctx, own, search{func(path string) bool { return IsKey(keyOf(path)) }, isInvisible, add})
	}
	if err != nil && !isInvisible(err) {
		return nil, s.explain("list", prefix, err)
	}
	return objects, nil
}

// walk passes over files that a user has put in their own folder, or one vast
// sparse file would make prune delete everyone's jobs. A folder that it may not
// read is an error, since its callers answer for the whole store.
func (s fileStore) walk(ctx context.Context, prefix string, visit func(Object) error) error {
	err := s.search(ctx, prefix, search{IsKey, isAbsent, func(p *openPath, key string, info fs.FileInfo) error {
		if owner := ownerOf(info); owner != 0 && len(p.folders) > 1 {
			if cluster, err := p.folders[1].Stat("."); err != nil || ownerOf(cluster) != owner {
				return err
			}
		}
		return visit(Object{key, info.Size(), info.ModTime()})
	}})
	return s.explainWhole(prefix, err)
}

func (s fileStore) explainWhole(prefix string, err error) error {
	if isAbsent(err) {
		return nil
	} else if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; this needs root, on a mount without root_squash", err)
	}
	return s.explain("list", prefix, err)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// search says which files to visit, and which errors to pass over.
type search struct {
	wanted   func(path string) bool // it bounds the depth too
	harmless func(error) bool
	// visit is given a file in the path's last folder.
	visit func(p *openPath, path string, info fs.FileInfo) error
}

// search visits the files whose paths start with prefix.
func (s fileStore) search(ctx context.Context, prefix string, how search) error {
	p, start, err := s.follow(prefix, (*openPath).enter)
	defer p.close()
	if err != nil {
		return err
	}
	return p.search(ctx, start, how)
}

func (p *openPath) search(ctx context.Context, start string, how search) error {
	entries, err := fs.ReadDir(p.last().FS(), ".")
	if err != nil {
		return err
	}
	folder := path.Join(p.names...)
	for _, entry := range entries {
		key := path.Join(folder, entry.Name())
		if !strings.HasPrefix(entry.Name(), start) || !how.wanted(key) {
			continue
		}
		info, err := p.last().Lstat(entry.Name())
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
		case info.Mode().IsRegular():
			err = how.visit(p, key, info)
		case info.IsDir():
			if err = p.enter(entry.Name()); err == nil {
				err = p.search(ctx, "", how)
				p.leave()
			}
		}
		if err != nil && !how.harmless(err) {
			return err
		}
	}
	return nil
}

func (s fileStore) Folders(_ context.Context, prefix string) ([]string, error) {
	p, _, err := s.follow(prefix, (*openPath).enter)
	defer p.close()
	var entries []fs.DirEntry
	if err == nil {
		entries, err = fs.ReadDir(p.last().FS(), ".")
	}
	if err != nil && !isInvisible(err) {
		return nil, s.explain("list", prefix, err)
	}
	folders := lists.Where(entries, func(e fs.DirEntry) bool { return e.IsDir() && IsKey(e.Name()) })
	return lists.Map(folders, fs.DirEntry.Name), nil
}

// isInvisible reports whether err is about something gone, or another user's.
func isInvisible(err error) bool {
	return isAbsent(err) || errors.Is(err, fs.ErrPermission)
}

func (s fileStore) uploads(ctx context.Context) ([]Upload, error) {
	var uploads []Upload
	err := s.search(ctx, "", search{isOurs, isAbsent, func(_ *openPath, path string, info fs.FileInfo) error {
		if strings.HasPrefix(info.Name(), temporaryPrefix) {
			uploads = append(uploads, Upload{Key: path, Since: info.ModTime()})
		}
		return nil
	}})
	return uploads, s.explainWhole("", err)
}

func (s fileStore) discard(_ context.Context, u Upload) error { return s.remove(u.Key) }
