// Package gateway lets users read their own jobs without keys to the store. The
// server knows its callers by MUNGE and shows each only what their uid owns; the
// client is a read-only store.
package gateway

import (
	"strings"
	"time"
)

// The routes and headers, which docs/store.md describes.
const (
	objectRoute  = "/v1/object"
	listRoute    = "/v1/list"
	foldersRoute = "/v1/folders"
	healthRoute  = "/healthz"
	metricsRoute = "/metrics"

	mungeScheme   = "MUNGE"
	sessionScheme = "Bearer"
	sessionHeader = "Jobcrash-Session"
)

const (
	// lifetime is that of a credential and of a session. MUNGE allows clocks to
	// differ by as much.
	lifetime = time.Minute
	// queueTimeout is the longest that a request waits for its turn.
	queueTimeout = 10 * time.Second
	// stallTimeout is the longest that the server waits for a client to take bytes.
	stallTimeout = 30 * time.Second
)

// listed is a line of a listing.
type listed struct {
	Key      string    `json:"key"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

// serviceName is gateway.url as both sides spell it.
func serviceName(url string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(url), "/"), ":443")
}

// credentialPayload is a credential's payload. It makes one that was meant for Slurm, for
// another gateway or for another request useless here.
func credentialPayload(service, uri string) string { return "jobcrash GET " + service + uri }
