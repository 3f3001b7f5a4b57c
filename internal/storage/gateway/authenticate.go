package gateway

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// authenticate learns who made a request.
func (s *Server) authenticate(x *exchange) error {
	c := connectionOf(x.request)
	switch scheme, proof, _ := strings.Cut(x.request.Header.Get("Authorization"), " "); scheme {
	case sessionScheme:
		uid, ok := s.sessions.verify(proof, c.serial, time.Now())
		if !ok {
			return refusal{http.StatusUnauthorized, "the session has ended, or is of another connection"}
		}
		x.caller, x.proof = &caller{uid, s.admins[uid], s.cluster}, "session"
	case mungeScheme:
		anonymous, end, err := c.beginDecoding()
		if err != nil {
			return err
		}
		defer end()
		uid, err := s.decode(x, proof, anonymous)
		if err == nil {
			x.caller, x.proof = &caller{uid, s.admins[uid], s.cluster}, "munge"
			err = c.setUser(uid)
		}
		if err != nil {
			// Each further try then costs an anonymous caller a handshake.
			if anonymous {
				x.Header().Set("Connection", "close")
			}
			return err
		}
		x.Header().Set(sessionHeader, s.sessions.issue(uid, c.serial, time.Now()))
	default:
		return refusal{http.StatusUnauthorized, "a MUNGE credential is needed"}
	}
	return nil
}

func (s *Server) decode(x *exchange, credential string, anonymous bool) (uint32, error) {
	release, err := s.limits.acquireDecoder(x.request.Context(), anonymous)
	if err != nil {
		return 0, err
	}
	defer release()
	s.metrics.decoded.Add(1)
	uid, payload, err := decode(x.request.Context(), credential)
	if _, refused := errors.AsType[refusal](err); refused {
		return 0, err
	} else if err != nil {
		return 0, errors.Join(refusal{http.StatusBadGateway, "the gateway cannot reach MUNGE"}, err)
	}
	if payload != credentialPayload(s.service, x.request.URL.RequestURI()) {
		return 0, refusal{http.StatusUnauthorized, "the credential is for another request or service; gateway.url must be " + s.service}
	}
	return uid, nil
}

// LookupUser returns the uid for a name or a number.
func LookupUser(ctx context.Context, name string) (uint32, error) {
	id := name
	if u, err := user.Lookup(name); err == nil {
		id = u.Uid
	} else if strings.Trim(name, "0123456789") != "" {
		// A static binary reads only /etc/passwd, and clusters keep users in LDAP.
		out, _ := exec.CommandContext(ctx, "id", "-u", "--", name).Output() // nothing, for no such user
		id = strings.TrimSpace(string(out))
	}
	uid, err := strconv.ParseUint(id, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("there is no user %q here; give the uid", name)
	}
	return uint32(uid), nil
}

// sessions spare a client and the server a fork each for every range of every
// part. A token is signed, not kept, so they take no memory. It is good for one
// lifetime, on the one connection that it was issued on, and never earns another.
// A token that leaks is therefore of no use to anyone.
type sessions struct{ key []byte }

func newSessions() sessions { return sessions{[]byte(rand.Text() + rand.Text())} }

func (s sessions) issue(uid uint32, serial uint64, now time.Time) string {
	return s.sign(fmt.Sprintf("%d-%d", uid, now.Add(lifetime).Unix()), serial)
}

func (s sessions) sign(claim string, serial uint64) string {
	mac := hmac.New(sha256.New, s.key)
	fmt.Fprint(mac, claim, " ", serial)
	return fmt.Sprintf("%s.%x", claim, mac.Sum(nil))
}

func (s sessions) verify(token string, serial uint64, now time.Time) (uid uint32, ok bool) {
	claim, _, _ := strings.Cut(token, ".")
	if !hmac.Equal([]byte(token), []byte(s.sign(claim, serial))) {
		return 0, false
	}
	var end int64
	_, err := fmt.Sscanf(claim, "%d-%d", &uid, &end)
	return uid, err == nil && now.Unix() < end
}
