// Package archive reads and writes jobcrash archives, whose bytes docs/format.md specifies, and
// defines the facts they hold. It draws no conclusions and knows nothing of Slurm, S3 or the
// command line.
package archive
