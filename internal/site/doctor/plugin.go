package doctor

import (
	"bytes"
	"context"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/version"
)

func checkPlugin(_ context.Context, n *node) Result {
	lines, _ := n.slurm.stackLines(n.slurm.plugstack(), 0) // checkPlugstack reports the error
	if len(lines) == 0 {
		return say(Skip, "needs its line in plugstack.conf")
	}
	// On a login node the plugin only adds an option.
	path, bad := lines[0].plugin, Fail
	if n.role == Login && !lines[0].required {
		bad = Warn
	}
	if !filepath.IsAbs(path) {
		return say(bad, "%s is not in Slurm's PluginDir", path).fix("write its whole path at %s", lines[0].place)
	}
	builtFor, err := version.SlurmOf(path)
	switch {
	case err != nil:
		return say(bad, "%v", err).fix("install jobcrash on this node, or correct the path at %s", lines[0].place)
	case n.release != "" && series(builtFor) != series(n.release):
		return say(bad, "%s was built for Slurm %s, and Slurm %s will not load it", path, builtFor, n.release).
			fix("build it again with this Slurm's headers: make SLURM_PREFIX=DIR")
	case n.role == Login:
		return say(Pass, "%s, built for Slurm %s", path, builtFor)
	}
	path, _ = filepath.EvalSymlinks(path) // it has just been read
	library, recorder := beside(path, "libjobcrash_step.so"), beside(path, "../../bin/jobcrash")
	if r, found := mismatch(path, library); found {
		return r.fix("install jobcrash again; link to the plugin rather than copying it")
	}
	if err := runnable(recorder); err != nil {
		return say(Fail, "the plugin cannot start the recorder: %v", err).fix("install jobcrash again")
	}
	if r, found := writableByOthers(path, library, recorder); found {
		return r
	}
	return say(Pass, "%s, built for Slurm %s", path, builtFor)
}

// series is the year and month of a release, which are all that Slurm compares.
func series(release string) string {
	numbers := strings.SplitN(release, ".", 3)
	return strings.Join(numbers[:min(2, len(numbers))], ".")
}

// mismatch finds a library that lacks the entry point which the plugin looks up.
func mismatch(plugin, library string) (Result, bool) {
	f, err := elf.Open(library)
	if err != nil {
		return say(Fail, "the plugin cannot load %s: %v", library, err), true
	}
	defer f.Close()
	symbols, _ := f.DynamicSymbols() // with none, none matches
	code, _ := os.ReadFile(plugin)
	if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
		return strings.HasPrefix(s.Name, "jobcrash_hook") && bytes.Contains(code, []byte(s.Name+"\x00"))
	}) {
		return say(Fail, "%s and %s are of different versions", plugin, library), true
	}
	return Result{}, false
}
