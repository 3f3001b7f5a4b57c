package gateway

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

const (
	maxHeaderBytes = 8 << 10
	// maxForks bounds the credentials that are decoded at once, for strangers and for users each.
	maxForks = 8
	// maxOpen bounds the authenticated requests that are served or wait.
	maxOpen        = 4096
	maxUserWaiting = maxOpen / 4
)

// limits makes requests wait their turn, and keeps one user from taking every turn.
type limits struct {
	config                           config.Gateway
	strangerForks, userForks, served *semaphore.Weighted
	open                             atomic.Int64

	lock  sync.Mutex
	users map[uint32]*allowance // no more than the cluster has
}

type allowance struct {
	rate    *rate.Limiter
	served  *semaphore.Weighted
	waiting atomic.Int64
}

func newLimits(cfg config.Gateway) *limits {
	return &limits{
		config: cfg, users: map[uint32]*allowance{},
		strangerForks: semaphore.NewWeighted(maxForks), userForks: semaphore.NewWeighted(maxForks),
		served: semaphore.NewWeighted(int64(cfg.Requests)),
	}
}

func busy() error { return refusal{http.StatusServiceUnavailable, "the gateway is busy"} }

func overLimit(message string) error { return refusal{http.StatusTooManyRequests, message} }

// fork waits for leave to run unmunge. Anyone who can connect may ask for that, so
// strangers queue apart from the connections that have authenticated before.
func (l *limits) fork(ctx context.Context, stranger bool) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	forks := l.userForks
	if stranger {
		forks = l.strangerForks
	}
	if forks.Acquire(ctx, 1) != nil {
		return nil, busy()
	}
	return func() { forks.Release(1) }, nil
}

// turn waits until a user's request may be served.
func (l *limits) turn(ctx context.Context, uid uint32) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	user := l.allowance(uid)
	defer user.waiting.Add(-1)
	if user.waiting.Add(1) > maxUserWaiting || user.rate.Wait(ctx) != nil || user.served.Acquire(ctx, 1) != nil {
		return nil, overLimit("you are over gateway.user_rate or gateway.user_requests")
	}
	if l.served.Acquire(ctx, 1) != nil {
		user.served.Release(1)
		return nil, busy()
	}
	return func() { l.served.Release(1); user.served.Release(1) }, nil
}

func (l *limits) allowance(uid uint32) *allowance {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.users[uid] == nil {
		l.users[uid] = &allowance{
			rate:   rate.NewLimiter(rate.Limit(l.config.UserRate), l.config.UserRate),
			served: semaphore.NewWeighted(int64(l.config.UserRequests)),
		}
	}
	return l.users[uid]
}
