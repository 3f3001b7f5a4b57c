// Package storekey names the objects in a store, for the reasons that docs/format.md gives. These
// names are all that nodes and readers have to agree on.
package storekey

import (
	"crypto/rand"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// A cluster's folder holds the first three beside its users' folders, and a job's folder the others.
const (
	IndexFolder   = "index"
	QuotaFolder   = "quota"
	LooksFolder   = "looks"
	LeftOutFolder = "left-out"
	ToldFolder    = "told"
)

const objectSuffix = ".zip"

// Job is the folder of all attempts of a job id by one user.
type Job struct {
	Cluster string
	UID, ID uint32
}

// UserPrefix starts the keys of all of a user's jobs.
func UserPrefix(cluster string, uid uint32) string { return fmt.Sprintf("%s/%d/", cluster, uid) }

// Prefix starts the keys of the job's objects.
func (j Job) Prefix() string { return fmt.Sprintf("%s%d/", UserPrefix(j.Cluster, j.UID), j.ID) }

// Key names the archive that holds one item.
func (j Job) Key(item archive.Item) string { return j.Prefix() + string(item) + objectSuffix }

// These are the reasons in a LeftOutKey that readers treat specially. Any other reason is the name
// of a key of the configuration, as JobLimit is.
const (
	JobLimit  = "upload.job_limit" // it leaves out only cores
	NotSealed = "not-sealed"
)

// LeftOutKey names the empty object which says that the bulk of a part that is not
// in the store will never come, and why.
func (j Job) LeftOutKey(reason, part string) string {
	return j.Prefix() + path.Join(LeftOutFolder, reason, part)
}

// ParseLeftOutKey undoes LeftOutKey.
func ParseLeftOutKey(key string) (reason, part string, ok bool) {
	if fields := strings.Split(key, "/"); len(fields) == 6 && fields[3] == LeftOutFolder {
		return fields[4], fields[5], true
	}
	return "", "", false
}

// DayQuota starts the keys of the claims of the user's jobs that ended on one day.
func (j Job) DayQuota(t time.Time) string {
	return fmt.Sprintf("%s/%s/%d/day.%s/", j.Cluster, QuotaFolder, j.UID, t.UTC().Format(time.DateOnly))
}

// ArrayQuota starts the keys of the claims of an array's elements.
func (j Job) ArrayQuota(array uint32) string {
	return fmt.Sprintf("%s/%s/%d/array.%d/", j.Cluster, QuotaFolder, j.UID, array)
}

// LooksPrefix starts the keys of what the job's nodes show each other. Only there may nodes read and delete.
func (j Job) LooksPrefix() string {
	return fmt.Sprintf("%s/%s/%d.%d/", j.Cluster, LooksFolder, j.UID, j.ID)
}

// ToldPrefix starts the keys of the nodes' claims to tell of an event.
func (j Job) ToldPrefix(event string) string { return j.Prefix() + ToldFolder + "/" + event + "." }

// ParseToldKey returns the job whose claim has that key.
func ParseToldKey(key string) (Job, bool) {
	fields := strings.Split(key, "/")
	if len(fields) != 5 || fields[3] != ToldFolder {
		return Job{}, false
	}
	return parseJob(fields[0], fields[1], fields[2])
}

// ParseKey undoes Key.
func ParseKey(key string) (Job, archive.Item, bool) {
	name, isObject := strings.CutSuffix(key, objectSuffix)
	fields := strings.SplitN(name, "/", 4)
	if !isObject || len(fields) != 4 {
		return Job{}, "", false
	}
	job, ok := parseJob(fields[0], fields[1], fields[2])
	item := archive.Item(fields[3])
	return job, item, ok && item.Valid()
}

func parseJob(cluster, uid, id string) (Job, bool) {
	u, uidErr := strconv.ParseUint(uid, 10, 32)
	i, idErr := strconv.ParseUint(id, 10, 32)
	return Job{Cluster: cluster, UID: uint32(u), ID: uint32(i)}, uidErr == nil && idErr == nil
}

// Marker is an empty object which says that a name leads to a job.
type Marker struct {
	Name slurm.JobName
	Job  Job
}

// MarkerPrefix starts the keys of a name's markers. That of a plain id also
// covers the array elements and components that are named after it.
func MarkerPrefix(cluster string, name slurm.JobName) string {
	folder := fmt.Sprintf("%s/%s/%d/", cluster, IndexFolder, name.Base)
	if name.Separator == "" {
		return folder
	}
	return folder + name.String() + "."
}

// Key returns the marker's key.
func (m Marker) Key() string {
	folder := MarkerPrefix(m.Job.Cluster, slurm.JobName{Base: m.Name.Base})
	return fmt.Sprintf("%s%s.%d.%d", folder, m.Name, m.Job.UID, m.Job.ID)
}

var markerPattern = lazy.Regexp(`^([^/]+)/` + IndexFolder + `/\d+/([^./]+)\.(\d+)\.(\d+)$`)

// ParseMarker undoes Marker.Key.
func ParseMarker(key string) (Marker, bool) {
	m := markerPattern().FindStringSubmatch(key)
	if m == nil {
		return Marker{}, false
	}
	name, nameOK := slurm.ParseJobName(m[2])
	job, jobOK := parseJob(m[1], m[3], m[4])
	return Marker{Name: name, Job: job}, nameOK && jobOK
}

// Span is a node and the time from a job's start on it to its end. It is in each part's id, so that
// a listing is enough to tell attempts apart.
type Span struct {
	Node       string
	Start, End time.Time
	// Interim means that the job was still running at End.
	Interim bool
}

const interimMark = "interim0" // the random letters have no 0

// NewPartID returns an id that no other part has.
func (s Span) NewPartID() string {
	unique := strings.ToLower(rand.Text()[:10])
	if s.Interim {
		unique = interimMark + unique
	}
	return fmt.Sprintf("%s.%d.%d.%s", Clean(s.Node), s.Start.Unix(), s.End.Unix(), unique)
}

var partIDPattern = lazy.Regexp(`^(.+)\.(\d{1,12})\.(\d{1,12})\.([a-z0-9]+)$`)

// ParsePartID undoes NewPartID, to the second.
func ParsePartID(id string) (Span, bool) {
	m := partIDPattern().FindStringSubmatch(id)
	if m == nil {
		return Span{}, false
	}
	start, _ := strconv.ParseInt(m[2], 10, 64) // twelve digits always fit
	end, _ := strconv.ParseInt(m[3], 10, 64)
	return Span{Node: m[1], Start: time.Unix(start, 0), End: time.Unix(end, 0), Interim: strings.HasPrefix(m[4], interimMark)}, true
}

var unsafeInKey = lazy.Regexp(`^[^A-Za-z0-9]|[^A-Za-z0-9._-]|^$`)

// Clean makes the name of a cluster or a node fit for a key.
func Clean(name string) string { return unsafeInKey().ReplaceAllString(name, "_") }
