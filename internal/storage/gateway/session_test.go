package gateway

import (
	"strings"
	"testing"
	"time"
)

func TestSessionHoldsForOneUserConnectionProcessAndMinute(t *testing.T) {
	s, now := newSessions(), time.Now()
	token := s.issue(1000, 1, now)
	if uid, ok := s.verify(token, 1, now.Add(lifetime-time.Second)); !ok || uid != 1000 {
		t.Errorf("got uid %d, %v", uid, ok)
	}
	for name, c := range map[string]struct {
		at     sessions
		token  string
		serial uint64
		after  time.Duration
	}{
		"ended":              {s, token, 1, lifetime},
		"another connection": {s, token, 2, 0},
		"another process":    {newSessions(), token, 1, 0},
		"another uid":        {s, strings.Replace(token, "1000", "1001", 1), 1, 0},
		"empty":              {s, "", 1, 0},
	} {
		if _, ok := c.at.verify(c.token, c.serial, now.Add(c.after)); ok {
			t.Errorf("%s: accepted", name)
		}
	}
}
