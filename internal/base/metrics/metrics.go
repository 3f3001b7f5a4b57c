// Package metrics keeps a node's Prometheus metrics in a file for node_exporter's
// textfile collector. No process of jobcrash outlives its job, so the file itself
// carries the counters from one to the next.
package metrics

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Name is a metric's name, after "jobcrash_".
type Name string

// The counters, whose names end in _total, and the gauges.
const (
	Captures        Name = "captures_total"
	Gaps            Name = "gaps_total"
	CaptureFailures Name = "capture_failures_total"
	Recoveries      Name = "recoveries_total"
	UploadedBytes   Name = "uploaded_bytes_total"
	UploadFailures  Name = "upload_failures_total"
	LeftOutBytes    Name = "left_out_bytes_total"
	EvictedBulk     Name = "evicted_bulk_total"
	EvictedEvidence Name = "evicted_evidence_total"
	InterimParts    Name = "interim_parts_total"
	Notifications   Name = "notifications_total"
	NotifyFailures  Name = "notification_failures_total"

	BacklogJobs   Name = "backlog_jobs"
	BacklogBytes  Name = "backlog_bytes"
	BacklogOldest Name = "backlog_oldest_timestamp_seconds"
	SpoolBytes    Name = "spool_bytes"
	SpoolLimit    Name = "spool_limit_bytes"
	Updated       Name = "updated_timestamp_seconds"
)

var all = [...]struct {
	name Name
	help string
}{
	{Captures, "Failed jobs whose evidence this node sealed."},
	{Gaps, "Things that were missing from that evidence."},
	{CaptureFailures, "Jobs whose epilog or gathering failed."},
	{Recoveries, "Interrupted gatherings that were taken up again."},
	{UploadedBytes, "Bytes that the store accepted."},
	{UploadFailures, "Attempts to empty the spool that failed."},
	{LeftOutBytes, "Sealed bulk that a limit under [upload] kept from the store."},
	{EvictedBulk, "Jobs whose bulk a retention limit evicted from the spool."},
	{EvictedEvidence, "Jobs that a retention limit evicted whole."},
	{InterimParts, "Parts that this node sealed while their job ran."},
	{Notifications, "Times that notify.command was run."},
	{NotifyFailures, "Times that it failed, or could not be run."},
	{BacklogJobs, "Jobs that wait for the store."},
	{BacklogBytes, "Their size."},
	{BacklogOldest, "When the oldest of them ended; 0 if there is none."},
	{SpoolBytes, "All that this node has in the spool."},
	{SpoolLimit, "The most that it may have."},
	{Updated, "When this file was written."},
}

const prefix = "jobcrash_"

// Counters is what one process has to add. The zero value is ready, and it is safe
// for concurrent use.
type Counters struct {
	mu     sync.Mutex
	counts map[Name]int64
}

// Add raises a counter.
func (c *Counters) Add(name Name, n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[Name]int64{}
	}
	c.counts[name] += n
}

// Publish adds the tally to the file at path, sets the gauges, and starts the tally
// afresh. The caller keeps other processes from publishing meanwhile.
func (c *Counters) Publish(path string, gauges map[Name]int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := read(path)
	maps.Copy(values, gauges)
	var text strings.Builder
	for _, m := range all {
		kind := "gauge"
		if strings.HasSuffix(string(m.name), "_total") {
			kind = "counter"
		}
		fmt.Fprintf(&text, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[1]s %[4]d\n", prefix+m.name, m.help, kind, values[m.name]+c.counts[m.name])
	}
	// The folder may be node_exporter's, so no link in it is followed.
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	_ = os.Remove(draft) // of a process that was killed
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text.String())
	if err = errors.Join(err, f.Chmod(0o644), f.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err == nil {
		clear(c.counts)
	}
	return err
}

// read returns no values for a file that is missing or damaged, since Prometheus copes with
// counters that start again.
func read(path string) map[Name]int64 {
	values := map[Name]int64{}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return values
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, 64<<10))
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) == 2 {
			values[Name(strings.TrimPrefix(words[0], prefix))], _ = strconv.ParseInt(words[1], 10, 64)
		}
	}
	return values
}
