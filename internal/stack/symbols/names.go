package symbols

import (
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/debuginfo"
)

const (
	maxMangled = 16 << 10
	maxName    = 1 << 10
	// maxArguments is the longest list of template arguments worth reading.
	maxArguments = 32
)

var (
	cloneSuffix  = lazy.Regexp(`(\.(cold|isra|constprop|part|clone|lto_priv|localalias|llvm|__uniq|specialized|\d+))+$`)
	gnuFortran   = lazy.Regexp(`^__([a-z][a-z0-9_.]*)_MOD_(\w+)$`)
	intelFortran = lazy.Regexp(`^([a-z][a-z0-9_]*?)_mp_([a-z][a-z0-9_]*)_$`)
	abiTag       = lazy.Regexp(`\[abi:\w+\]`)
	// A lambda's number changes whenever another is written above it.
	lambda   = lazy.Regexp(`\{lambda[^{}]*\}`)
	function = lazy.Regexp(`(operator\(\))?(\(\)( const)?)?::`)
	operator = lazy.Regexp(`^operator ?(<=>|<<=?|>>=?|<=?|>=?|->\*?)`)
)

// sourceName makes a function's name from what DWARF says of it.
func sourceName(f debuginfo.Function) string {
	if !f.Fortran && strings.HasPrefix(f.Linkage, "_Z") || f.Name == "" || strings.HasPrefix(f.Name, "_Z") {
		return readable(cmp.Or(f.Linkage, f.Name))
	}
	if strings.Contains(f.Name, "_MOD_") { // an outlined OpenMP region has only its symbol
		return readable(f.Name)
	}
	return shorten(f.Name)
}

// readable turns a symbol into a name that is the same from build to build.
func readable(symbol string) string {
	symbol, region, outlined := strings.Cut(symbol, "._omp_fn.")
	name := cloneSuffix().ReplaceAllString(symbol, "")
	if strings.HasPrefix(name, "_Z") && len(name) <= maxMangled {
		name = demangle.Filter(name, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoClones, demangle.MaxLength(16))
		name = function().ReplaceAllString(abiTag().ReplaceAllString(name, ""), "$1::")
		name = lambda().ReplaceAllString(name, "{lambda}")
	} else if parts := gnuFortran().FindStringSubmatch(name); parts != nil {
		name = parts[1] + "::" + parts[2]
	} else if parts := intelFortran().FindStringSubmatch(name); parts != nil {
		name = parts[1] + "::" + parts[2]
	}
	if outlined {
		number, _, _ := strings.Cut(region, ".")
		name += "._omp_fn." + number
	}
	return shorten(name)
}

// shorten replaces each long list of template arguments by "<...>".
func shorten(name string) string {
	var out []byte
	depth, start := 0, 0
	for i := 0; i < len(name); i++ {
		if strings.HasPrefix(name[i:], "operator") {
			if symbol := operator().FindString(name[i:]); symbol != "" {
				out, i = append(out, symbol...), i+len(symbol)-1
				continue
			}
		}
		out = append(out, name[i])
		switch {
		case name[i] == '<':
			if depth++; depth == 1 {
				start = len(out)
			}
		case name[i] == '>' && depth > 0:
			if depth--; depth == 0 && len(out)-start-1 > maxArguments {
				out = append(out[:start], "...>"...)
			}
		}
	}
	if len(out) > maxName {
		out = append(out[:maxName], "..."...)
	}
	return strings.ToValidUTF8(string(out), "?")
}
