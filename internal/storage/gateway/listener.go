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
	// maxAnonymous bounds the connections on which nobody has authenticated.
	maxAnonymous = 1024
	// maxConnections and maxUserConnections bound the others.
	maxConnections     = 2048
	maxUserConnections = maxConnections / 4
	// maxStreams is how many requests one HTTP/2 connection may have open.
	maxStreams = 100
)

// listener accepts every connection. A connection is anonymous until someone authenticates on it.
// When there are too many anonymous ones, the address that has the most loses its oldest, so they
// never displace a user's connection.
type listener struct {
	net.Listener
	capacity int
	dropped  *atomic.Int64 // counts those that were closed to make room

	lock     sync.Mutex
	groups   map[string]*addressGroup // by address
	weight   int                      // of them all
	accepted uint64
	decoding counter[string] // anonymous connections whose credentials are being decoded, by address
	users    counter[uint32] // authenticated connections, by uid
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

// addressGroup is the anonymous connections from one address, the oldest first.
type addressGroup struct {
	connections []*connection
	weight      int
}

// connection is one that the listener accepted. The listener's lock guards the fields that change.
type connection struct {
	net.Conn
	listener *listener
	address  string
	serial   uint64

	// weight is 1 plus the number of anonymous requests, since each may hold memory for as long as
	// its answer is not read. It is 0 while the connection is in no group.
	weight int
	// decoding says that a credential is being decoded for this anonymous connection.
	decoding bool
	user     *uint32
	closed   bool
}

func newListener(inner net.Listener, dropped *atomic.Int64) *listener {
	l := &listener{
		Listener: inner, capacity: maxAnonymous, dropped: dropped, groups: map[string]*addressGroup{},
		decoding: counter[string]{byKey: map[string]int{}}, users: counter[uint32]{byKey: map[uint32]int{}},
	}
	// Anonymous connections must not use up the descriptors either.
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		l.capacity = int(min(maxAnonymous, files.Cur/4))
	}
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	address, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	l.lock.Lock()
	defer l.lock.Unlock()
	l.accepted++
	c := &connection{Conn: conn, listener: l, address: address, serial: l.accepted}
	l.addWeight(c)
	return c, nil
}

// addWeight adds one to an anonymous connection's weight, and closes those that no longer fit.
func (l *listener) addWeight(c *connection) {
	if c.closed || c.user != nil || c.decoding || c.weight > maxStreams {
		return
	}
	g := l.groups[c.address]
	if g == nil {
		g = new(addressGroup)
		l.groups[c.address] = g
	}
	if c.weight == 0 {
		g.connections = append(g.connections, c)
	}
	c.weight, g.weight, l.weight = c.weight+1, g.weight+1, l.weight+1
	for l.weight > l.capacity {
		var largest *addressGroup
		for _, g := range l.groups {
			if largest == nil || g.weight > largest.weight || g.weight == largest.weight && g.connections[0].serial < largest.connections[0].serial {
				largest = g
			}
		}
		oldest := largest.connections[0]
		l.leaveGroup(oldest)
		oldest.closed = true
		oldest.Conn.Close()
		l.dropped.Add(1)
	}
}

func (l *listener) leaveGroup(c *connection) {
	if c.weight == 0 {
		return
	}
	g := l.groups[c.address]
	g.connections = slices.DeleteFunc(g.connections, func(other *connection) bool { return other == c })
	g.weight, l.weight, c.weight = g.weight-c.weight, l.weight-c.weight, 0
	if len(g.connections) == 0 {
		delete(l.groups, c.address)
	}
}

// countRequest counts a request against its connection, if that is anonymous.
func (c *connection) countRequest() {
	c.listener.lock.Lock()
	defer c.listener.lock.Unlock()
	c.listener.addWeight(c)
}

// beginDecoding keeps an anonymous connection open while its credential is decoded, however many
// others arrive. It refuses a second credential on the connection, and one beyond its address's
// share.
func (c *connection) beginDecoding() (anonymous bool, end func(), err error) {
	l := c.listener
	l.lock.Lock()
	defer l.lock.Unlock()
	switch {
	case c.user != nil:
		return false, func() {}, nil
	case c.decoding, l.decoding.byKey[c.address] >= l.capacity/4, l.decoding.total >= l.capacity:
		return true, nil, busy()
	}
	l.leaveGroup(c)
	c.decoding = true
	l.decoding.add(c.address, 1)
	return true, func() {
		l.lock.Lock()
		defer l.lock.Unlock()
		l.decoding.add(c.address, -1)
		c.decoding = false
		l.addWeight(c)
	}, nil
}

// setUser makes the connection a user's, unless that user or the gateway has too many.
func (c *connection) setUser(uid uint32) error {
	l := c.listener
	l.lock.Lock()
	defer l.lock.Unlock()
	switch {
	case c.user != nil || c.closed:
		return nil
	case l.users.byKey[uid] >= maxUserConnections:
		return overLimit("you have too many connections to the gateway")
	case l.users.total >= maxConnections:
		return busy()
	}
	l.leaveGroup(c)
	c.user = &uid
	l.users.add(uid, 1)
	return nil
}

func (c *connection) Close() error {
	l := c.listener
	l.lock.Lock()
	if l.leaveGroup(c); c.user != nil && !c.closed {
		l.users.add(*c.user, -1)
	}
	c.closed = true
	l.lock.Unlock()
	return c.Conn.Close()
}

type connectionKey struct{}

// withConnection is the server's ConnContext.
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn.(*tls.Conn).NetConn())
}

func connectionOf(r *http.Request) *connection {
	return r.Context().Value(connectionKey{}).(*connection)
}
