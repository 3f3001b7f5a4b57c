//go:build linux

package control

import (
	"encoding/json"
	"time"

	"golang.org/x/sys/unix"
)

// Caller is a request that waits for its answer.
type Caller struct {
	Request
	conn int
}

// Answer tells the caller how its request went.
func (c Caller) Answer(err error) {
	reply := done
	if err != nil {
		reply = err.Error()
	}
	_ = unix.Send(c.conn, []byte(reply), unix.MSG_NOSIGNAL) // it may have given up
	unix.Close(c.conn)
}

// Serve passes on the requests that reach listener, until Refuse is called.
func Serve(listener int, callers chan<- Caller) {
	for {
		conn, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err == unix.EINVAL || err == unix.EBADF || err == unix.ENOTSOCK {
			close(callers)
			return
		} else if err != nil {
			time.Sleep(time.Millisecond)
			continue
		}
		// Start connects only to see whether anyone listens.
		caller := Caller{conn: conn}
		if message, err := receive(conn, time.Now().Add(time.Second)); err == nil && json.Unmarshal(message, &caller.Request) == nil {
			callers <- caller
		} else {
			unix.Close(conn)
		}
	}
}

// Refuse makes later callers find the recorder absent.
func Refuse(listener int) { _ = unix.Shutdown(listener, unix.SHUT_RDWR) }
