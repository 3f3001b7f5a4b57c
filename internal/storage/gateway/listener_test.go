package gateway

import (
	"net"
	"sync/atomic"
	"testing"
)

// fakeConn is a connection from an address, and a listener that accepts it.
type fakeConn struct {
	net.Conn
	from   string
	closed bool
}

func (w *fakeConn) RemoteAddr() net.Addr      { return &net.TCPAddr{IP: net.ParseIP(w.from)} }
func (w *fakeConn) Addr() net.Addr            { return nil }
func (w *fakeConn) Accept() (net.Conn, error) { return w, nil }
func (w *fakeConn) Close() error {
	w.closed = true
	return nil
}

func smallListener() *listener {
	l := newListener(nil, new(atomic.Int64))
	l.capacity = 8
	return l
}

func (l *listener) acceptFrom(from string) *connection {
	l.Listener = &fakeConn{from: from}
	conn, _ := l.Accept()
	return conn.(*connection)
}

func isOpen(c *connection) bool { return !c.Conn.(*fakeConn).closed }

func TestFloodClosesOnlyItsOwnConnections(t *testing.T) {
	const flooder, other = "127.0.0.2", "127.0.0.3"
	l := smallListener()
	user, decoding, idle, elsewhere := l.acceptFrom(flooder), l.acceptFrom(flooder), l.acceptFrom(flooder), l.acceptFrom(other)
	_, end, err := decoding.beginDecoding()
	if err != nil || user.setUser(1000) != nil {
		t.Fatal(err)
	}
	var flood []*connection
	for range 100 {
		flood = append(flood, l.acceptFrom(flooder))
	}
	if !isOpen(user) || !isOpen(decoding) || !isOpen(elsewhere) || isOpen(idle) || isOpen(flood[92]) || !isOpen(flood[93]) {
		t.Errorf("open: a user's %v, one being decoded %v, another address's %v, an idle one %v, the eighth and seventh last %v and %v",
			isOpen(user), isOpen(decoding), isOpen(elsewhere), isOpen(idle), isOpen(flood[92]), isOpen(flood[93]))
	}
	end()
	for range l.capacity {
		flood[99].countRequest()
	}
	if isOpen(flood[99]) || !isOpen(elsewhere) {
		t.Error("one address's requests closed another's connection")
	}
	for _, c := range append(flood, user, decoding, idle, elsewhere) {
		c.Close()
		c.Close()
	}
	if l.weight != 0 || l.users.total != 0 || l.decoding.total != 0 || len(l.groups)+len(l.decoding.byKey) != 0 {
		t.Errorf("after all have left: %+v", l)
	}
}

func TestOneAddressGetsAShareOfTheDecoding(t *testing.T) {
	l := smallListener()
	admitted := func(c *connection) bool {
		_, _, err := c.beginDecoding()
		return err == nil
	}
	first := l.acceptFrom("127.0.0.2")
	if !admitted(first) || admitted(first) {
		t.Error("a connection must have one credential decoded at a time")
	}
	if !admitted(l.acceptFrom("127.0.0.2")) || admitted(l.acceptFrom("127.0.0.2")) || !admitted(l.acceptFrom("127.0.0.3")) {
		t.Error("an address must get a quarter of the capacity")
	}
}

func TestOneUserGetsAShareOfTheConnections(t *testing.T) {
	l := smallListener()
	var last *connection
	for range maxUserConnections {
		if last = l.acceptFrom("127.0.0.2"); last.setUser(1000) != nil {
			t.Fatal("refused within the share")
		}
	}
	if l.acceptFrom("127.0.0.2").setUser(1000) == nil || l.acceptFrom("127.0.0.2").setUser(1001) != nil {
		t.Error("only the user who is over the share must be refused")
	}
	if last.Close(); l.acceptFrom("127.0.0.2").setUser(1000) != nil {
		t.Error("a closed connection still counts")
	}
}
