package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	// maxStrangers bounds the connections on which nobody has authenticated.
	maxStrangers = 1024
	// maxConnections and maxUserConnections bound the others.
	maxConnections     = 2048
	maxUserConnections = maxConnections / 4
	// maxStreams is how many requests one HTTP/2 connection may have open.
	maxStreams = 100
)

// lobby is a listener that always accepts. A new connection is a stranger's until
// someone authenticates on it, and strangers make room for each other: the address
// that has the most loses its oldest. They never take the place of a user's connection.
type lobby struct {
	net.Listener
	room    int
	dropped *atomic.Int64 // counts those that were closed to make room

	lock      sync.Mutex
	strangers map[string]*party // by address
	weight    int               // of them all
	arrivals  uint64
	decoding  counter[string] // anonymous connections whose credentials are being decoded, by address
	users     counter[uint32] // authenticated connections, by uid
}

// counter counts connections by a key, and in all.
type counter[K comparable] struct {
	byKey map[K]int
	total int
}

func (c *counter[K]) add(key K, n int) {
	c.total += n
	if c.byKey[key] += n; c.byKey[key] == 0 {
		delete(c.byKey, key)
	}
}

// party is the strangers from one address, the oldest first.
type party struct {
	visits []*visit
	weight int
}

// visit is one connection. The lobby's lock guards the fields that change.
type visit struct {
	net.Conn
	lobby   *lobby
	address string
	serial  uint64

	// weight is 1 and the requests that a stranger has made, since each may hold
	// memory for as long as its answer is not read. It is 0 outside a party.
	weight int
	// sheltered says that the stranger's credential is being decoded.
	sheltered bool
	user      *uint32
	closed    bool
}

func newLobby(inner net.Listener, dropped *atomic.Int64) *lobby {
	l := &lobby{
		Listener: inner, room: maxStrangers, dropped: dropped, strangers: map[string]*party{},
		decoding: counter[string]{byKey: map[string]int{}}, users: counter[uint32]{byKey: map[uint32]int{}},
	}
	// Strangers must not use up the descriptors either.
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		l.room = int(min(maxStrangers, files.Cur/4))
	}
	return l
}

func (l *lobby) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	address, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	l.lock.Lock()
	defer l.lock.Unlock()
	l.arrivals++
	v := &visit{Conn: conn, lobby: l, address: address, serial: l.arrivals}
	l.weigh(v)
	return v, nil
}

// weigh adds one to a stranger's weight, and closes those that no longer fit.
func (l *lobby) weigh(v *visit) {
	if v.closed || v.user != nil || v.sheltered || v.weight > maxStreams {
		return
	}
	p := l.strangers[v.address]
	if p == nil {
		p = new(party)
		l.strangers[v.address] = p
	}
	if v.weight == 0 {
		p.visits = append(p.visits, v)
	}
	v.weight, p.weight, l.weight = v.weight+1, p.weight+1, l.weight+1
	for l.weight > l.room {
		var largest *party
		for _, p := range l.strangers {
			if largest == nil || p.weight > largest.weight || p.weight == largest.weight && p.visits[0].serial < largest.visits[0].serial {
				largest = p
			}
		}
		oldest := largest.visits[0]
		l.leaveParty(oldest)
		oldest.closed = true
		oldest.Conn.Close()
		l.dropped.Add(1)
	}
}

func (l *lobby) leaveParty(v *visit) {
	if v.weight == 0 {
		return
	}
	p := l.strangers[v.address]
	p.visits = slices.DeleteFunc(p.visits, func(other *visit) bool { return other == v })
	p.weight, l.weight, v.weight = p.weight-v.weight, l.weight-v.weight, 0
	if len(p.visits) == 0 {
		delete(l.strangers, v.address)
	}
}

// charge counts a request against its connection, if that is a stranger's.
func (v *visit) charge() {
	v.lobby.lock.Lock()
	defer v.lobby.lock.Unlock()
	v.lobby.weigh(v)
}

// shelter keeps a stranger's connection open while its credential is decoded, however
// many others arrive. It refuses a second credential on the connection, and one beyond
// its address's share. The result says whether the connection is a stranger's.
func (v *visit) shelter() (stranger bool, end func(), err error) {
	l := v.lobby
	l.lock.Lock()
	defer l.lock.Unlock()
	switch {
	case v.user != nil:
		return false, func() {}, nil
	case v.sheltered, l.decoding.byKey[v.address] >= l.room/4, l.decoding.total >= l.room:
		return true, nil, busy()
	}
	l.leaveParty(v)
	v.sheltered = true
	l.decoding.add(v.address, 1)
	return true, func() {
		l.lock.Lock()
		defer l.lock.Unlock()
		l.decoding.add(v.address, -1)
		v.sheltered = false
		l.weigh(v)
	}, nil
}

// seat makes the connection a user's, unless that user or the gateway has too many.
func (v *visit) seat(uid uint32) error {
	l := v.lobby
	l.lock.Lock()
	defer l.lock.Unlock()
	switch {
	case v.user != nil || v.closed:
		return nil
	case l.users.byKey[uid] >= maxUserConnections:
		return overLimit("you have too many connections to the gateway")
	case l.users.total >= maxConnections:
		return busy()
	}
	l.leaveParty(v)
	v.user = &uid
	l.users.add(uid, 1)
	return nil
}

func (v *visit) Close() error {
	l := v.lobby
	l.lock.Lock()
	if l.leaveParty(v); v.user != nil && !v.closed {
		l.users.add(*v.user, -1)
	}
	v.closed = true
	l.lock.Unlock()
	return v.Conn.Close()
}

type visitKey struct{}

// withVisit is the server's ConnContext.
func withVisit(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, visitKey{}, conn.(*tls.Conn).NetConn())
}

func visitOf(r *http.Request) *visit { return r.Context().Value(visitKey{}).(*visit) }
