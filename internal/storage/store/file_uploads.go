package store

import (
	"context"
	"io/fs"
	"strings"
)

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
