package soak_test

import (
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// A fault is what a bad network or store does with a connection.
type fault func(client, server net.Conn)

func relay(client, server net.Conn, up, down int64) {
	go func() {
		_, _ = io.CopyN(server, client, up)
		server.Close()
	}()
	_, _ = io.CopyN(client, server, down)
}

const all = 1 << 62

var faults = map[string]fault{
	"stopped": func(net.Conn, net.Conn) {},
	"stalled": func(client, _ net.Conn) {
		// The long run leaves it to jobcrash to hang up.
		_ = client.SetDeadline(time.Now().Add(time.Duration(scaled(1, 600)) * time.Second))
		_, _ = io.Copy(io.Discard, client)
	},
	"throttling": func(client, _ net.Conn) {
		_, _ = client.Read(make([]byte, 4096))
		_, _ = io.WriteString(client, "HTTP/1.1 503 Slow Down\r\nConnection: close\r\n\r\n<Error><Code>SlowDown</Code></Error>")
	},
	"cutting requests": func(client, server net.Conn) { relay(client, server, rand.Int64N(100_000), all) },
	"cutting answers":  func(client, server net.Conn) { relay(client, server, all, rand.Int64N(600)) },
}

// proxy stands before the real server, and counts the connections that met a fault.
type proxy struct {
	fault atomic.Pointer[fault]
	hits  atomic.Int64
}

func (p *proxy) serve(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			defer server.Close()
			if f := p.fault.Load(); f != nil {
				p.hits.Add(1)
				(*f)(client, server)
			} else {
				relay(client, server, all, all)
			}
		}()
	}
}

func TestStoreFaults(t *testing.T) {
	l := lab.Use(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var p proxy
	go p.serve(listener, strings.TrimPrefix(l.S3.Endpoint, "http://"))
	l.SetConfig(strings.Replace(l.Config(), l.S3.Endpoint, "http://"+listener.Addr().String(), 1))

	for name, f := range faults {
		p.hits.Store(0)
		p.fault.Store(&f)
		var jobs []*lab.TestJob
		for range scaled(1, 8) {
			jobs = append(jobs, l.Submit(lab.User1, l.Dir(lab.User1), "srun "+probe.Serial(l)+" 4; exit 7", "--nodelist=n1"))
		}
		for _, job := range jobs {
			if end := job.Wait(); end.ExitCode != 7 {
				t.Errorf("%s: the job ended as %+v", name, end)
			}
		}
		l.Await("the fault to be met", func() bool { return p.hits.Load() > 0 })
		if scaled(0, 1) == 1 {
			l.Await("the collectors to give up", func() bool { return len(ours(l, "n1", "collect ")) == 0 })
		}
		p.fault.Store(nil)
		l.Shell("n1", "jobcrash upload & a=$!; jobcrash upload & b=$!; jobcrash upload; wait $a; wait $b")
		for _, job := range jobs {
			if r := probe.Show(t, l, job); !isWhole(r) || len(r.Gaps) > 0 {
				t.Errorf("%s:\n%s", name, r.Text)
			}
			probe.Jobcrash(t, l, job, "verify", job.ID)
		}
	}
	wantNothingLeft(t, l)
}
