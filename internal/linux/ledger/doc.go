// Package ledger shares a node's allowance among its jobs' recorders, which do
// not talk to each other. A claim is a read lock on the spool directory whose
// length is the amount, so it needs no file, blocks nobody and ends with its process.
package ledger
