package gateway_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

const folders = "/v1/folders"

// connect returns the site as a client sees it that keeps to one connection.
func (s *site) connect() *site {
	c, transport := *s, s.client.Transport.(*http.Transport).Clone()
	transport.MaxConnsPerHost = 1
	c.client = &http.Client{Transport: transport}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &c
}

// logIn returns the authorization of a new session.
func (s *site) logIn(u lab.User) string {
	response, err := s.send(s.t.Context(), folders, s.credential(u, folders), nil)
	must(s.t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	must(s.t, err)
	return "Bearer " + response.Header.Get("Jobcrash-Session")
}

func TestSessionIsUselessOnAnotherConnection(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "")
	own, other := s.connect(), s.connect()
	other.logIn(lab.User2)
	session := own.logIn(lab.User1)
	if a := own.get(folders, session); a.Status != http.StatusOK {
		t.Errorf("on its own connection: %+v", a)
	}
	for _, c := range []*site{other, s.connect()} {
		if a := c.get(folders, session); a.Status != http.StatusUnauthorized {
			t.Errorf("on another: %+v", a)
		}
	}
}

var madeRoom = regexp.MustCompile(`dropped_connections_total [1-9]`)

// The strangers come from the users' own address, as on a login node.
func TestStrangersDoNotUseUpTheConnections(t *testing.T) {
	const many = 2200 // over all the connections that the gateway has for users
	for name, request := range map[string]string{
		"silent":           "",
		"slow":             "GET /v1/folders HTTP/1.1\r\nHost: x\r\n",
		"idle":             "GET /v1/folders HTTP/1.1\r\nHost: x\r\n\r\n",
		"false credential": "GET /v1/folders HTTP/1.1\r\nHost: x\r\nAuthorization: MUNGE MUNGE:AAAA:\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "slow" || name == "false credential" {
				lab.Long(t)
			}
			l := lab.Use(t)
			s := newSite(t, l, ownStore(l), "")
			putJob(t, s.store, lab.User1, 7, noise(100))
			address := strings.TrimPrefix(s.url, "https://")
			config := s.client.Transport.(*http.Transport).TLSClientConfig.Clone()
			config.ServerName, config.CurvePreferences = "127.0.0.1", []tls.CurveID{tls.X25519}
			for range many {
				conn, err := net.Dial("tcp", address)
				must(t, err)
				defer conn.Close()
				if request != "" {
					_, err = io.WriteString(tls.Client(conn, config), request)
					must(t, err)
				}
			}
			s.succeed(s.command(lab.User1, "show", "7"))
			// A user who had only outwaited them would pass so far. False credentials end their own connections.
			if metrics := s.get("/metrics", "").Body; name != "false credential" && !madeRoom.MatchString(metrics) {
				t.Errorf("no stranger had to make room:\n%s", metrics)
			}
			if lines := strings.Count(s.audit(), "\n"); lines >= many {
				t.Errorf("the strangers caused %d lines of the log", lines)
			}
		})
	}
}
