package store

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// trickle answers with ten bytes, one a second.
type trickle struct {
	ctx  context.Context
	sent int
}

func (trickle) RoundTrip(r *http.Request) (*http.Response, error) {
	for b := make([]byte, 1); ; time.Sleep(time.Second) {
		if _, err := r.Body.Read(b); err != nil {
			return &http.Response{Body: io.NopCloser(&trickle{ctx: r.Context()})}, r.Context().Err()
		}
	}
}

func (t *trickle) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	if t.sent++; t.sent > 10 {
		return 0, io.EOF
	}
	return copy(p, "x"), t.ctx.Err()
}

func TestSlowTransferAndSlowCallerAreNotStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request := &http.Request{Body: io.NopCloser(strings.NewReader("0123456789"))}
		response, err := idleTransport{trickle{}, 2 * time.Second}.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		time.Sleep(time.Hour)
		if got, err := io.ReadAll(response.Body); err != nil || len(got) != 10 {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
