package mpi

import (
	"path"
	"slices"
)

var proxies = []string{"hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy", "orted", "prted", "mpispawn"}

// IsProxy reports whether an executable is the daemon that a launcher starts on
// each node, and that starts the ranks there.
func IsProxy(executable string) bool { return slices.Contains(proxies, path.Base(executable)) }
