//go:build linux

package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestConformance(t *testing.T) {
	for name, test := range map[string]func(*testing.T, Store){
		"round trip":  testRoundTrip,
		"ranges":      testRanges,
		"bad source":  testBadSource,
		"listing":     testListing,
		"long list":   testLongList,
		"delete":      testDelete,
		"bad keys":    testBadKeys,
		"concurrency": testConcurrency,
		"cancelled":   testCancelled,
	} {
		t.Run("file/"+name, func(t *testing.T) {
			test(t, mustOpen(t, fileConfig(t.TempDir()), testTuning))
		})
		t.Run("s3/"+name, func(t *testing.T) {
			_, cfg := startServer(t)
			test(t, mustOpen(t, cfg, testTuning))
		})
	}
}

func testRoundTrip(t *testing.T, s Store) {
	const key = "lab/1000/7+1/n_1-A.zip"
	for _, size := range []int{0, 1, testPartSize, multipartSize, 2 * testPartSize, 3} {
		data := noise(size)
		must(t, put(t, s, key, data))
		wantObject(t, s, key, data)
		objects, err := s.List(t.Context(), key)
		if err != nil || len(objects) != 1 || objects[0].Key != key || objects[0].Size != int64(size) || objects[0].Modified.IsZero() {
			t.Errorf("size %d: listed %v, %v", size, objects, err)
		}
	}
}

func testRanges(t *testing.T, s Store) {
	must(t, put(t, s, "c/1/digits", []byte("0123456789")))
	for _, r := range []struct {
		offset, length int64
		want           string
	}{{0, 1, "0"}, {3, 4, "3456"}, {7, -1, "789"}, {9, 1, "9"}, {0, 0, ""}, {4, 0, ""}, {10, 0, ""}, {10, -1, ""}} {
		if got, err := get(t, s, "c/1/digits", r.offset, r.length); err != nil || string(got) != r.want {
			t.Errorf("%+v: got %q, %v", r, got, err)
		}
	}
	for _, r := range [][2]int64{{0, 11}, {8, 3}, {10, 1}, {11, -1}, {11, 0}} {
		if got, err := get(t, s, "c/1/digits", r[0], r[1]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%v is past the end: got %q, %v", r, got, err)
		}
	}
	_, err := get(t, s, "c/1/digits", -1, 1)
	wantError(t, err, "bad range")
	for _, key := range []string{"c/1/absent", "c/2/absent", "c/1", "c/1/digits/below"} {
		if _, err := get(t, s, key, 0, -1); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want fs.ErrNotExist", key, err)
		}
	}
}

func testBadSource(t *testing.T, s Store) {
	must(t, put(t, s, "c/1/old", []byte("old")))
	for _, key := range []string{"c/1/old", "c/2/9/new"} {
		for _, size := range []int{100, multipartSize} {
			data := noise(size)
			short := data[:size-1]
			if err := s.Put(t.Context(), key, bytes.NewReader(short), int64(size), sha256.Sum256(short)); !errors.Is(err, errShort) {
				t.Errorf("short source of %d: got %v", size, err)
			}
			if err := s.Put(t.Context(), key, bytes.NewReader(data), int64(size), [32]byte{1}); !errors.Is(err, errChecksum) {
				t.Errorf("wrong checksum of %d: got %v", size, err)
			}
		}
	}
	wantKeys(t, s, "", "c/1/old")
	wantFolders(t, s, "c/", "1")
	wantObject(t, s, "c/1/old", []byte("old"))
}

func testListing(t *testing.T, s Store) {
	// "+", "-" and "." sort before "/", so a walk of the folders is out of order.
	const all = "c/1/12+1/a c/1/12.x c/1/12/a c/1/12/b/c c/1/123/a c/index/12/m d/1/1/a"
	wantKeys(t, s, "", "")
	for key := range strings.FieldsSeq(all) {
		must(t, put(t, s, key, nil))
	}
	wantKeys(t, s, "", all)
	wantKeys(t, s, "c/1/12/", "c/1/12/a c/1/12/b/c")
	wantKeys(t, s, "c/1/12+", "c/1/12+1/a")
	wantKeys(t, s, "c/1/12", "c/1/12+1/a c/1/12.x c/1/12/a c/1/12/b/c c/1/123/a")
	wantKeys(t, s, "c/in", "c/index/12/m")
	wantKeys(t, s, "c/absent/", "")
	wantKeys(t, s, "c/1/12.x/", "")
	wantFolders(t, s, "", "c d")
	wantFolders(t, s, "c", "1 index")
	wantFolders(t, s, "c/1/", "12 12+1 123")
	wantFolders(t, s, "absent/", "")
}

// testLongList goes past S3's page of 1,000 keys.
func testLongList(t *testing.T, s Store) {
	keys := make([]string, 1010)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range keys {
		keys[i] = fmt.Sprintf("c/index/1/%04d", i)
		group.Go(func() error { return put(t, s, keys[i], nil) })
	}
	must(t, group.Wait())
	wantKeys(t, s, "c/", strings.Join(keys, " "))
}

func testDelete(t *testing.T, s Store) {
	must(t, put(t, s, "c/1/7/a", nil))
	must(t, put(t, s, "c/1/8/a", nil))
	for _, key := range []string{"c/1/7/a", "c/1/7/a", "c/9/9/absent", "c/1/8"} {
		must(t, s.Delete(t.Context(), key))
	}
	wantKeys(t, s, "", "c/1/8/a")
	wantFolders(t, s, "c/1/", "8")
}

func testBadKeys(t *testing.T, s Store) {
	for _, key := range []string{"/a", "a//b", "../a", "a/../b", "a/./b", "a b", "a\x00", "é", "~a", strings.Repeat("a/", 600) + "a"} {
		wantError(t, put(t, s, key, nil), "bad store key")
		wantError(t, s.Delete(t.Context(), key), "bad store key")
		_, err := get(t, s, key, 0, -1)
		wantError(t, err, "bad store key")
		_, err = s.List(t.Context(), key)
		wantError(t, err, "bad store key")
		_, err = s.Folders(t.Context(), key)
		wantError(t, err, "bad store key")
	}
	for _, key := range []string{"", "a/", ".."} {
		wantError(t, put(t, s, key, nil), "bad store key")
	}
	wantKeys(t, s, "", "")
}

func testConcurrency(t *testing.T, s Store) {
	data := noise(100 << 10)
	var group errgroup.Group
	for range 16 {
		group.Go(func() error { return put(t, s, "c/1/7/same", data) })
	}
	must(t, group.Wait())
	wantKeys(t, s, "", "c/1/7/same")
	wantObject(t, s, "c/1/7/same", data)
}

func testCancelled(t *testing.T, s Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, listErr := s.List(ctx, "")
	for _, err := range []error{listErr, s.Put(ctx, "c/1/a", bytes.NewReader(nil), 0, sha256.Sum256(nil))} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	wantKeys(t, s, "", "")
}
