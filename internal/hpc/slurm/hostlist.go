package slurm

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxHosts bounds what a host list may expand to.
const MaxHosts = 1 << 18

const maxHostName = 255

// ExpandHosts turns "n[01-02,7],gpu1" into n01, n02, n7 and gpu1.
func ExpandHosts(list string) ([]string, error) {
	var hosts []string
	current := []string{""} // what the name being read has expanded to so far
	for rest := list + ","; rest != ""; {
		end := strings.IndexAny(rest, "[,")
		suffixes, closer := []string{rest[:end]}, rest[end]
		if rest = rest[end+1:]; closer == '[' {
			ranges, after, closed := strings.Cut(rest, "]")
			var ok bool
			if suffixes, ok = expandRanges(suffixes[0], ranges); !ok || !closed {
				return nil, fmt.Errorf("host list %.80q has a malformed or huge range", list)
			}
			rest = after
		}
		if len(hosts)+len(current)*len(suffixes) > MaxHosts || len(current[0])+len(suffixes[0]) > maxHostName {
			return nil, fmt.Errorf("host list %.80q is too large", list)
		}
		current = product(current, suffixes)
		if closer == ',' {
			if current[0] != "" {
				hosts = append(hosts, current...)
			}
			current = []string{""}
		}
	}
	return hosts, nil
}

func expandRanges(prefix, ranges string) (names []string, ok bool) {
	for r := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(r, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first || uint64(len(names))+last-first >= MaxHosts ||
			len(prefix)+len(from) > maxHostName {
			return nil, false
		}
		for n := first; n <= last; n++ {
			names = append(names, fmt.Sprintf("%s%0*d", prefix, len(from), n))
		}
	}
	return names, true
}

func product(prefixes, suffixes []string) []string {
	names := make([]string, 0, len(prefixes)*len(suffixes))
	for _, p := range prefixes {
		for _, s := range suffixes {
			names = append(names, p+s)
		}
	}
	return names
}

// ShortHost returns a host's name without its domain.
func ShortHost(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}
