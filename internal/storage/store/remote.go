package store

import (
	"net/http"
	"time"
)

// Checked gives a back end from another package what those here have: its
// arguments are validated, calls that fail with a Transient error are repeated,
// and a body that breaks with one is resumed.
func Checked(backend Store) Store { return validating{retrying{backend, defaultTuning().backoff}} }

// Transient marks an error after which another attempt may succeed.
func Transient(err error) error { return transientError{err} }

// Watched ends each request that next keeps waiting for longer than timeout.
func Watched(next http.RoundTripper, timeout time.Duration) http.RoundTripper {
	return idleTransport{next, timeout}
}
