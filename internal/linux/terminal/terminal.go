// Package terminal tells whether a signal may have come from a key at the terminal.
// A process that passes signals on needs to know, since its child has then had the signal too.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// MayHaveSent reports whether a signal is one that a key sends, and this process is in
// the group that gets it.
func MayHaveSent(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
