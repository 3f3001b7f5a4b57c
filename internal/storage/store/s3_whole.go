package store

import (
	"context"
	"errors"
	"strings"

	"github.com/minio/minio-go/v7"
)

// walk goes on after the last key that it saw when a page fails.
func (s *s3Store) walk(ctx context.Context, prefix string, visit func(Object) error) error {
	options := minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true, FetchOwner: new(false)}
	pages := func() error {
		for info := range s.core.ListObjectsIter(ctx, s.bucket, options) {
			if info.Err != nil {
				return s.explain("list", prefix, info.Err)
			}
			options.StartAfter = info.Key
			if key := strings.TrimPrefix(info.Key, s.prefix); IsKey(key) {
				if err := visit(Object{key, info.Size, info.LastModified}); err != nil {
					return err
				}
			}
		}
		return ctx.Err() // the iterator ends without an error when ctx does
	}
	for {
		from := options.StartAfter
		if err := s.tuning.backoff.do(ctx, pages); !errors.Is(err, ErrUnavailable) || options.StartAfter == from {
			return err
		}
	}
}

// uploads lists the whole bucket's, since MinIO takes a prefix here for a full key.
func (s *s3Store) uploads(ctx context.Context) ([]Upload, error) {
	var uploads []Upload
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		key, id := page.NextKeyMarker, page.NextUploadIDMarker
		err := s.tuning.backoff.do(ctx, func() (err error) {
			page, err = s.core.ListMultipartUploads(ctx, s.bucket, "", key, id, "", 1000)
			return s.explain("list the uploads in", "", err)
		})
		if err != nil {
			return nil, err
		}
		for _, u := range page.Uploads {
			if key, ok := strings.CutPrefix(u.Key, s.prefix); ok && IsKey(key) {
				uploads = append(uploads, Upload{key, u.Initiated, u.UploadID})
			}
		}
	}
	return uploads, nil
}

func (s *s3Store) discard(ctx context.Context, u Upload) error {
	return s.tuning.backoff.do(ctx, func() error {
		err := s.core.AbortMultipartUpload(ctx, s.bucket, s.prefix+u.Key, u.id)
		if minio.ToErrorResponse(err).Code == minio.NoSuchUpload {
			return nil
		}
		return s.explain("abort the upload of", u.Key, err)
	})
}
