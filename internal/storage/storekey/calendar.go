package storekey

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

// CalendarFolder, in a cluster's folder, has a folder of entries for each day.
const CalendarFolder = "calendar"

const secondsPerDay = 24 * 60 * 60

// CalendarPrefix starts the keys of a cluster's calendar.
func CalendarPrefix(cluster string) string { return cluster + "/" + CalendarFolder + "/" }

// CompleteKey names the empty object which says that every part in a cluster has its entry.
func CompleteKey(cluster string) string { return CalendarPrefix(cluster) + "complete" }

// Day counts the days since 1970, in UTC.
type Day int64

// DayOf returns the day that t is in.
func DayOf(t time.Time) Day { return Day(t.Unix() / secondsPerDay) }

// Time returns when the day begins.
func (d Day) Time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0) }

// Prefix starts the keys of the day's entries.
func (d Day) Prefix(cluster string) string { return fmt.Sprintf("%s%d/", CalendarPrefix(cluster), d) }

// Entry is an empty object which says that a part of a job ends in a certain minute. It is no
// finer, so that the nodes of a large job share one or two.
type Entry struct {
	Job    Job
	Minute int64 // when it begins, in Unix seconds
}

// EntryOf returns the entry for a key, if that is a part's.
func EntryOf(key string) (Entry, bool) {
	job, item, ok := ParseKey(key)
	if !ok || item.Kind() != archive.KindPart {
		return Entry{}, false
	}
	span, ok := ParsePartID(item.Name())
	return Entry{job, span.End.Truncate(time.Minute).Unix()}, ok
}

// Time returns when the entry's minute begins.
func (e Entry) Time() time.Time { return time.Unix(e.Minute, 0) }

// Key returns the entry's key.
func (e Entry) Key() string {
	return fmt.Sprintf("%s%d.%d.%d", DayOf(e.Time()).Prefix(e.Job.Cluster), e.Minute, e.Job.UID, e.Job.ID)
}

// ParseEntry undoes Entry.Key.
func ParseEntry(key string) (Entry, bool) {
	cluster, _, _ := strings.Cut(key, "/")
	fields := strings.Split(key[strings.LastIndexByte(key, '/')+1:], ".")
	if len(fields) != 3 {
		return Entry{}, false
	}
	minute, err := strconv.ParseInt(fields[0], 10, 64)
	job, ok := parseJob(cluster, fields[1], fields[2])
	e := Entry{job, minute}
	return e, ok && err == nil && e.Key() == key
}
