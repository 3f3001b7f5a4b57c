package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"
)

// maxLinks ends loops of references, and absurd nesting.
const maxLinks = 16

// DW_LANG codes.
var (
	fortran   = []uint64{0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d}
	cLanguage = []uint64{0x01, 0x02, 0x0c, 0x1d, 0x2c}
)

// declaration is the entry that gives a name, among those that describe one thing.
type declaration struct {
	unit          *unit
	entry         *entry
	name, linkage string
	language      uint64
}

// declaration follows an inlined or out-of-line copy to its origin, and a
// definition to the declaration inside its class or namespace.
func (u *unit) declaration(e *entry) declaration {
	var d declaration
	for range maxLinks {
		d.unit, d.entry = u, e
		d.name = cmp.Or(d.name, u.text(e.values[name], u.bytes))
		d.linkage = cmp.Or(d.linkage, u.text(e.values[linkageName], u.bytes))
		// After link-time optimisation only the origin's unit has the true language.
		d.language = cmp.Or(u.root.values[language].number, d.language)

		link := cmp.Or(e.values[origin], e.values[specification])
		switch link.class {
		case unitReference:
			link.number += u.offset
		case fileReference:
			u = u.data.unitHolding(link.number)
		case sharedReference:
			u = u.data.shared.unitHolding(link.number)
		default:
			u = nil
		}
		if u == nil {
			break
		}
		e = u.entryAt(link.number - u.offset)
	}
	return d
}

func (u *unit) function(e *entry) Function {
	d := u.declaration(e)
	f := Function{Name: d.name, Linkage: d.linkage, Fortran: slices.Contains(fortran, d.language)}
	// A name with a dot is a piece that the compiler outlined, such as an
	// OpenMP region, and already says where it came from.
	if f.Name == "" || slices.Contains(cLanguage, d.language) || strings.Contains(f.Name, "._omp_fn.") {
		return f
	}
	for range maxLinks {
		s, ok := d.unit.enclosing(d.entry.offset)
		if !ok {
			break
		}
		d = d.unit.declaration(d.unit.entryAt(s.offset))
		f.Name = cmp.Or(d.name, unnamed(s.tag, f.Name)) + "::" + f.Name
	}
	return f
}

func unnamed(tag dwarf.Tag, inner string) string {
	switch {
	case tag == dwarf.TagNamespace:
		return "(anonymous namespace)"
	case strings.HasPrefix(inner, "operator()"):
		return "{lambda}"
	}
	return "{unnamed}"
}
