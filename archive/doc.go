// Package archive reads and writes jobcrash archives, and defines the facts
// they hold. It draws no conclusions and knows nothing of Slurm, S3 or the
// command line; docs/format.md specifies the bytes.
//
// An archive holds items. A part is the evidence from one node; the bulk it
// refers to (cores, stack memory, binaries) is kept in items of their own, so
// that it can travel later or be left out. Everything read is checked against
// its digest and against the limits in this package, but its text remains
// whatever the job's user made it.
package archive
