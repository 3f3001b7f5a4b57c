package journal

// LentLimit marks a core limit as the plugin's and not the user's, in a way that
// survives inheritance and Slurm's propagation: it is one byte more than a whole
// number of KiB, which no shell's ulimit can set.
func LentLimit(limit uint64) uint64 { return max(limit&^1023, 1024) + 1 }

// IsLentLimit reports whether LentLimit made limit.
func IsLentLimit(limit uint64) bool { return limit > 1 && limit%1024 == 1 }

// NoCore says why jobcrash kept the kernel from writing a core, or all of one,
// and which setting would change that. The zero value says that it did not.
type NoCore struct{ Setting, Reason string }

const coresSpentName = "cores-spent"

// NoteCoresSpent tells a job's later steps that it may cause no more cores on this node.
func NoteCoresSpent(dir string, why NoCore) error { return WriteNote(dir, coresSpentName, why) }

// CoresSpent returns what NoteCoresSpent was told, if anything.
func CoresSpent(dir string) (why NoCore) {
	_ = ReadNote(dir, coresSpentName, &why) // there is usually none
	return why
}
