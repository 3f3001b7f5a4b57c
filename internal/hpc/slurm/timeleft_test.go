package slurm

import (
	"testing"
	"time"
)

func TestParseTimeLeft(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0:29": 29 * time.Second, "59:01": 3541 * time.Second, "1:00:00": time.Hour, "2-03:00:01": 51*time.Hour + time.Second, "UNLIMITED": 0,
	} {
		if got, limited, err := parseTimeLeft(text); got != want || limited != (want != 0) || err != nil {
			t.Errorf("%q gave %v, %v, %v", text, got, limited, err)
		}
	}
	for _, text := range []string{"", "INVALID", "NOT_SET", "1:2:3:4:5"} {
		if _, _, err := parseTimeLeft(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
