package gateway

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// sessions spare a client and the server a fork each for every range of every
// part. A token is signed, not kept, so they take no memory. It is good for one
// lifetime, on the one connection that it was issued on, and never earns another.
// A token that leaks is therefore of no use to anyone.
type sessions struct{ key []byte }

func newSessions() sessions { return sessions{[]byte(rand.Text() + rand.Text())} }

func (s sessions) issue(uid uint32, connection uint64, now time.Time) string {
	return s.sign(fmt.Sprintf("%d-%d", uid, now.Add(lifetime).Unix()), connection)
}

func (s sessions) sign(claim string, connection uint64) string {
	mac := hmac.New(sha256.New, s.key)
	fmt.Fprint(mac, claim, " ", connection)
	return fmt.Sprintf("%s.%x", claim, mac.Sum(nil))
}

func (s sessions) verify(token string, connection uint64, now time.Time) (uid uint32, ok bool) {
	claim, _, _ := strings.Cut(token, ".")
	if !hmac.Equal([]byte(token), []byte(s.sign(claim, connection))) {
		return 0, false
	}
	var end int64
	_, err := fmt.Sscanf(claim, "%d-%d", &uid, &end)
	return uid, err == nil && now.Unix() < end
}
