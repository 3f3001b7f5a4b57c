package symbols

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/debuginfo"
)

// alias is one of the names that a function has in a symbol table.
type alias struct {
	name    string
	binding elf.SymBind
}

// publicAlias picks the name under which a programmer knows a function.
func publicAlias(aliases []alias, source debuginfo.Function) string {
	for i := range aliases {
		aliases[i].name, _, _ = strings.Cut(aliases[i].name, "@")
	}
	// Lower is better, and earlier counts for more.
	rank := func(a alias) []int {
		return []int{
			penalty(a.binding == elf.STB_LOCAL),
			// The profiling interface makes MPI_Wait a weak alias of PMPI_Wait.
			penalty(!strings.HasPrefix(strings.ToUpper(a.name), "MPI_")),
			len(a.name) - len(strings.TrimLeft(a.name, "_")),
			// When identical functions were folded, this is the one that the line is in.
			penalty(a.name != source.Linkage && a.name != source.Name),
			penalty(a.binding == elf.STB_WEAK),
			len(a.name),
		}
	}
	return slices.MinFunc(aliases, func(a, b alias) int {
		return cmp.Or(slices.Compare(rank(a), rank(b)), strings.Compare(a.name, b.name))
	}).name
}

func penalty(applies bool) int {
	if applies {
		return 1
	}
	return 0
}
