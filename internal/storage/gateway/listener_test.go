package gateway

import (
	"net"
	"sync/atomic"
	"testing"
)

// wire is a connection from an address, and a listener that accepts it.
type wire struct {
	net.Conn
	from   string
	closed bool
}

func (w *wire) RemoteAddr() net.Addr      { return &net.TCPAddr{IP: net.ParseIP(w.from)} }
func (w *wire) Addr() net.Addr            { return nil }
func (w *wire) Accept() (net.Conn, error) { return w, nil }
func (w *wire) Close() error {
	w.closed = true
	return nil
}

func smallLobby() *lobby {
	l := newLobby(nil, new(atomic.Int64))
	l.room = 8
	return l
}

func (l *lobby) arrive(from string) *visit {
	l.Listener = &wire{from: from}
	conn, _ := l.Accept()
	return conn.(*visit)
}

func isOpen(v *visit) bool { return !v.Conn.(*wire).closed }

func TestFloodClosesOnlyItsOwnStrangers(t *testing.T) {
	const flooder, other = "127.0.0.2", "127.0.0.3"
	l := smallLobby()
	user, decoding, idle, elsewhere := l.arrive(flooder), l.arrive(flooder), l.arrive(flooder), l.arrive(other)
	_, end, err := decoding.shelter()
	if err != nil || user.seat(1000) != nil {
		t.Fatal(err)
	}
	var flood []*visit
	for range 100 {
		flood = append(flood, l.arrive(flooder))
	}
	if !isOpen(user) || !isOpen(decoding) || !isOpen(elsewhere) || isOpen(idle) || isOpen(flood[92]) || !isOpen(flood[93]) {
		t.Errorf("open: a user's %v, one being decoded %v, another address's %v, an idle one %v, the eighth and seventh last %v and %v",
			isOpen(user), isOpen(decoding), isOpen(elsewhere), isOpen(idle), isOpen(flood[92]), isOpen(flood[93]))
	}
	end()
	for range l.room {
		flood[99].charge()
	}
	if isOpen(flood[99]) || !isOpen(elsewhere) {
		t.Error("a stranger's requests took another's room")
	}
	for _, v := range append(flood, user, decoding, idle, elsewhere) {
		v.Close()
		v.Close()
	}
	if l.weight != 0 || l.users.total != 0 || l.decoding.total != 0 || len(l.strangers)+len(l.decoding.byKey) != 0 {
		t.Errorf("after all have left: %+v", l)
	}
}

func TestOneAddressGetsAShareOfTheDecoding(t *testing.T) {
	l := smallLobby()
	admitted := func(v *visit) bool {
		_, _, err := v.shelter()
		return err == nil
	}
	first := l.arrive("127.0.0.2")
	if !admitted(first) || admitted(first) {
		t.Error("a connection must have one credential decoded at a time")
	}
	if !admitted(l.arrive("127.0.0.2")) || admitted(l.arrive("127.0.0.2")) || !admitted(l.arrive("127.0.0.3")) {
		t.Error("an address must get a quarter of the room")
	}
}

func TestOneUserGetsAShareOfTheConnections(t *testing.T) {
	l := smallLobby()
	var last *visit
	for range maxUserConnections {
		if last = l.arrive("127.0.0.2"); last.seat(1000) != nil {
			t.Fatal("refused within the share")
		}
	}
	if l.arrive("127.0.0.2").seat(1000) == nil || l.arrive("127.0.0.2").seat(1001) != nil {
		t.Error("only the user who is over the share must be refused")
	}
	if last.Close(); l.arrive("127.0.0.2").seat(1000) != nil {
		t.Error("a closed connection still counts")
	}
}
