package archive

import (
	"slices"
	"strings"
)

// Redacted stands in for the value of a secret.
const Redacted = "<redacted>"

// Env is an environment, as its differences from one in Part.Environments.
type Env struct {
	Base  int      `codec:"base"`
	Set   []string `codec:"set,omitempty"`   // NAME=value
	Unset []string `codec:"unset,omitempty"` // names
}

// Environ returns all of e as sorted NAME=value strings. A nil e has none.
func (p *Part) Environ(e *Env) []string {
	if e == nil {
		return nil
	}
	changed := make(map[string]bool, len(e.Set)+len(e.Unset))
	for _, v := range slices.Concat(e.Set, e.Unset) {
		changed[variableName(v)] = true
	}
	all := slices.Clone(e.Set)
	for _, v := range p.Environments[e.Base] {
		if !changed[variableName(v)] {
			all = append(all, v)
		}
	}
	slices.Sort(all)
	return all
}

// Getenv returns the value of one variable of e, or "".
func (p *Part) Getenv(e *Env, name string) string {
	if e == nil || slices.Contains(e.Unset, name) {
		return ""
	}
	prefix := name + "="
	for _, v := range e.Set {
		if value, ok := strings.CutPrefix(v, prefix); ok {
			return value
		}
	}
	base := p.Environments[e.Base]
	if i, _ := slices.BinarySearch(base, prefix); i < len(base) {
		if value, ok := strings.CutPrefix(base[i], prefix); ok {
			return value
		}
	}
	return ""
}

func variableName(v string) string {
	name, _, _ := strings.Cut(v, "=")
	return name
}

// normalize sorts an environment and keeps the first of each name, as getenv does.
func normalize(environ []string) []string {
	seen := make(map[string]bool, len(environ))
	sorted := slices.DeleteFunc(slices.Clone(environ), func(v string) bool {
		name := variableName(v)
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
	slices.Sort(sorted)
	return sorted
}

// difference returns what turns base into environ. Both are normalized.
func difference(base, environ []string) (set, unset []string) {
	replaced := map[string]bool{}
	for _, v := range environ {
		if _, same := slices.BinarySearch(base, v); !same {
			set = append(set, v)
			replaced[variableName(v)] = true
		}
	}
	for _, v := range base {
		if _, same := slices.BinarySearch(environ, v); !same && !replaced[variableName(v)] {
			unset = append(unset, variableName(v))
		}
	}
	return set, unset
}
