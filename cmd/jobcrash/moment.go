package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// moment is a flag that takes a local time, or an age.
type moment time.Time

func (m *moment) Set(text string) error {
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	age, err := time.ParseDuration(text)
	if days, daysErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); daysErr == nil && strings.HasSuffix(text, "d") {
		age, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || age < 0 {
		return errors.New("write a date such as 2026-01-31 or 2026-01-31T14:00, or an age such as 12h or 7d")
	}
	*m = moment(time.Now().Add(-age))
	return nil
}

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}
