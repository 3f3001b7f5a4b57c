package logging

import (
	"context"
	"log/slog"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Throttled returns a logger that passes on a burst of lines, and then so many a
// second. A line says how many were dropped before it.
func Throttled(log *slog.Logger, perSecond float64, burst int) *slog.Logger {
	return slog.New(&throttle{Handler: log.Handler(), limit: rate.NewLimiter(rate.Limit(perSecond), burst)})
}

type throttle struct {
	slog.Handler
	limit   *rate.Limiter
	dropped atomic.Int64
}

func (t *throttle) Handle(ctx context.Context, line slog.Record) error {
	if !t.limit.Allow() {
		t.dropped.Add(1)
		return nil
	}
	if n := t.dropped.Swap(0); n > 0 {
		line.AddAttrs(slog.Int64("dropped", n))
	}
	return t.Handler.Handle(ctx, line)
}
