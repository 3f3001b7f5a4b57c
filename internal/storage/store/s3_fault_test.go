//go:build linux

package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

const partKey = "lab/1000/7/part"

func wantRequests(t *testing.T, p *proxy, want string) {
	t.Helper()
	if got := strings.Join(p.seen(), " "); got != want {
		t.Errorf("requests: got %q, want %q", got, want)
	}
}

func TestPutOutlastsFaults(t *testing.T) {
	p, cfg := startProxy(t)
	s := mustOpen(t, cfg, testTuning)
	for _, test := range []struct {
		name     string
		size     int
		faults   []fault
		requests string
	}{
		{"no fault, and no reading", 100, nil, "PUT"},
		{"busy", 101, []fault{status(503), status(429), hangUp}, "PUT PUT PUT PUT"},
		{"corrupted", 102, []fault{corruptUpload}, "PUT PUT"},
		{"answer lost", 103, []fault{loseAnswer}, "PUT PUT"},
		{"only the bad part is sent again", multipartSize, []fault{nil, nil, hangUp, corruptUpload}, "POST PUT PUT PUT PUT PUT POST"},
		{"completion lost", testPartSize + 1, []fault{nil, nil, nil, loseAnswer}, "POST PUT PUT POST DELETE POST PUT PUT POST"},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := noise(test.size)
			p.plan(test.faults...)
			must(t, put(t, s, partKey, data))
			wantRequests(t, p, test.requests)
			wantObject(t, s, partKey, data)
		})
	}
}

func TestCutPutIsNotARefusal(t *testing.T) {
	p, cfg := startProxy(t)
	s, data := mustOpen(t, cfg, testTuning), noise(testPartSize)
	p.plan(hangUp)
	must(t, put(t, s, partKey, data))
	wantObject(t, s, partKey, data)
}

func TestFailedMultipartIsAborted(t *testing.T) {
	_, cfg := startServer(t)
	s := mustOpen(t, cfg, testTuning)
	wantError(t, s.Put(t.Context(), partKey, bytes.NewReader(noise(multipartSize)), multipartSize, [32]byte{}), "SHA-256")
	backend := s.(calendared).Store.(checked).next.(*s3Store)
	open, err := backend.core.ListMultipartUploads(t.Context(), backend.bucket, "", "", "", "", 10)
	if err != nil || len(open.Uploads) != 0 {
		t.Errorf("open uploads: %v, %v", open.Uploads, err)
	}
}

func TestCutGetResumes(t *testing.T) {
	p, cfg := startProxy(t)
	s := mustOpen(t, cfg, testTuning)
	data := noise(100_000)
	must(t, put(t, s, partKey, data))

	p.plan(cutBody(1000, hangUp), status(500), cutBody(0, hangUp), cutBody(1, hangUp))
	wantObject(t, s, partKey, data)
	wantRequests(t, p, "GET GET GET GET GET")

	p.plan(cutBody(1000, hangUp))
	if got, err := get(t, s, partKey, 500, 9000); err != nil || !bytes.Equal(got, data[500:9500]) {
		t.Errorf("range: got %d bytes, %v", len(got), err)
	}

	p.plan(cutBody(1000, hangUp), status(http.StatusForbidden))
	_, err := get(t, s, partKey, 0, -1)
	wantError(t, err, "AccessDenied")

	p.plan(cutBody(3, hangUp), dropRange)
	_, err = get(t, s, partKey, 0, -1)
	wantError(t, err, "ignored the range")
}

func TestResumeNeverJoinsTwoVersions(t *testing.T) {
	p, cfg := startProxy(t)
	s := mustOpen(t, cfg, testTuning)
	must(t, put(t, s, partKey, []byte("old old old")))
	p.plan(cutBody(4, hangUp))
	src, err := s.Get(t.Context(), partKey, 0, -1)
	must(t, err)
	defer src.Close()
	must(t, put(t, s, partKey, []byte("new new new")))
	_, err = io.ReadAll(src)
	wantError(t, err, "replaced")
}

func TestCutListIsRepeated(t *testing.T) {
	p, cfg := startProxy(t)
	s := mustOpen(t, cfg, testTuning)
	must(t, put(t, s, partKey, nil))
	p.plan(cutBody(100, hangUp), status(502))
	wantKeys(t, s, "", partKey)
	wantRequests(t, p, "GET GET GET")
}

func TestStallsTimeOut(t *testing.T) {
	p, cfg := startProxy(t)
	tune := testTuning
	tune.idleTimeout = 500 * time.Millisecond
	s := mustOpen(t, cfg, tune)
	data := noise(testPartSize)

	p.plan(stall(t))
	must(t, put(t, s, partKey, data))
	p.plan(stall(t), cutBody(1000, stall(t)))
	wantObject(t, s, partKey, data)

	tune.backoff.timeout = 0
	p.plan(stall(t), stall(t))
	_, err := get(t, mustOpen(t, cfg, tune), partKey, 0, -1)
	wantError(t, err, "unavailable", "stalled for 500ms")
}

func TestServerDownThenBack(t *testing.T) {
	server, cfg := startServer(t)
	tune := testTuning
	tune.backoff.timeout = 100 * time.Millisecond
	s := mustOpen(t, cfg, tune)
	server.Stop()
	err := put(t, s, partKey, noise(10))
	if !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
	wantError(t, err, server.Endpoint, server.Bucket, "server is up")

	must(t, server.Restart())
	must(t, put(t, s, partKey, noise(10)))
	wantObject(t, s, partKey, noise(10))
}

func TestInterruptedPutResumes(t *testing.T) {
	p, cfg := startProxy(t)
	tune := testTuning
	tune.backoff.timeout = 0
	s, data := mustOpen(t, cfg, tune), noise(multipartSize)
	source := &Source{ReaderAt: bytes.NewReader(data), Note: t.TempDir() + "/note"}
	send := func() error { return s.Put(t.Context(), partKey, source, multipartSize, sha256.Sum256(data)) }

	p.plan(nil, nil, nil, status(503), status(503))
	wantError(t, send(), "unavailable")
	p.plan()
	must(t, send())
	wantRequests(t, p, "PUT POST")
	wantObject(t, s, partKey, data)

	// The note now names an upload that the server has forgotten.
	must(t, s.Delete(t.Context(), partKey))
	must(t, send())
	wantObject(t, s, partKey, data)
}
