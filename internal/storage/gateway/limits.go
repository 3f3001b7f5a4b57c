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
	// maxDecoders bounds the credentials that are decoded at once, for anonymous and for
	// authenticated connections each.
	maxDecoders = 8
	// maxOpen bounds the authenticated requests that are served or wait.
	maxOpen        = 4096
	maxUserWaiting = maxOpen / 4
)

// limits queues requests, and keeps one user from taking the whole gateway.
type limits struct {
	config                                  config.Gateway
	anonymousDecoders, userDecoders, served *semaphore.Weighted
	open                                    atomic.Int64

	lock  sync.Mutex
	users map[uint32]*userLimits // no more than the cluster has
}

type userLimits struct {
	rate    *rate.Limiter
	served  *semaphore.Weighted
	waiting atomic.Int64
}

func newLimits(cfg config.Gateway) *limits {
	return &limits{
		config: cfg, users: map[uint32]*userLimits{},
		anonymousDecoders: semaphore.NewWeighted(maxDecoders), userDecoders: semaphore.NewWeighted(maxDecoders),
		served: semaphore.NewWeighted(int64(cfg.Requests)),
	}
}

func busy() error { return refusal{http.StatusServiceUnavailable, "the gateway is busy"} }

func overLimit(message string) error { return refusal{http.StatusTooManyRequests, message} }

// acquireDecoder waits until unmunge may be run. Anyone who can connect may ask for that, so
// anonymous connections queue apart from those that have authenticated before.
func (l *limits) acquireDecoder(ctx context.Context, anonymous bool) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	decoders := l.userDecoders
	if anonymous {
		decoders = l.anonymousDecoders
	}
	if decoders.Acquire(ctx, 1) != nil {
		return nil, busy()
	}
	return func() { decoders.Release(1) }, nil
}

// acquire waits until a user's request may be served.
func (l *limits) acquire(ctx context.Context, uid uint32) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	user := l.userLimits(uid)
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

func (l *limits) userLimits(uid uint32) *userLimits {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.users[uid] == nil {
		l.users[uid] = &userLimits{
			rate:   rate.NewLimiter(rate.Limit(l.config.UserRate), l.config.UserRate),
			served: semaphore.NewWeighted(int64(l.config.UserRequests)),
		}
	}
	return l.users[uid]
}
