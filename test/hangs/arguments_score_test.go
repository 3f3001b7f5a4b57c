package hangs_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
)

// stated is a call as a program's comment gives it: the function, and then each operation's kind and fields.
type stated struct {
	function   string
	operations []map[string]string
}

var statement = regexp.MustCompile(`(?m)^\s*(?://|!|#) \d+: (MPI_\w+) (.*)$`)

// readHangs returns the true call of each rank.
func readHangs(t *testing.T, source string) (all []stated) {
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	for _, found := range statement.FindAllStringSubmatch(string(text), -1) {
		s := stated{function: found[1]}
		for word := range strings.FieldsSeq(found[2]) {
			if name, value, ok := strings.Cut(word, "="); ok {
				s.operations[len(s.operations)-1][name] = value
			} else {
				s.operations = append(s.operations, map[string]string{"kind": word})
			}
		}
		all = append(all, s)
	}
	return all
}

// fieldsOf spells an operation as the programs do. Their only communicator besides the world is half, which has every other rank.
func fieldsOf(op archive.Operation, rank, ranks int) map[string]string {
	fields := map[string]string{"kind": op.Kind}
	for name, n := range map[string]*int{"peer": op.Peer, "tag": op.Tag, "root": op.Root, "world_peer": op.WorldPeer} {
		if n != nil {
			fields[name] = strings.Replace(strconv.Itoa(*n), "-1", "any", 1)
		}
	}
	if op.Count != nil {
		fields["count"] = fmt.Sprint(*op.Count)
	}
	if op.Datatype != "" {
		fields["type"] = op.Datatype
	}
	switch c := op.Communicator; {
	case c == nil:
	case c.Name == archive.CommWorld:
		fields["comm"] = "world"
	case c.Name == "" && (c.Members == nil || slices.Equal(c.Members, []archive.Run{{First: rank % 2, Count: ranks / 2, Stride: 2}})):
		fields["comm"] = "half"
	default:
		fields["comm"] = fmt.Sprintf("%+v", *c)
	}
	return fields
}

// compare reports whether a call says who is awaited, whether it has every stated value, and whether anything in it is false.
func (s stated) compare(call *archive.Call, rank, ranks int) (right, whole, wrong bool) {
	if call == nil {
		return false, false, false
	}
	wrong = call.Function != s.function || len(call.Operations) > len(s.operations) || !call.Partial && len(call.Operations) < len(s.operations)
	right = !wrong && len(call.Operations) == len(s.operations)
	whole = right
	for i, op := range call.Operations {
		if !right && !wrong {
			i = max(0, slices.IndexFunc(s.operations, func(o map[string]string) bool { return o["tag"] == fieldsOf(op, rank, ranks)["tag"] }))
		}
		got, want := fieldsOf(op, rank, ranks), maps.Clone(s.operations[min(i, len(s.operations)-1)])
		for name := range want {
			if _, ok := got[name]; !ok {
				whole, right = false, right && (name == "count" || name == "type" || name == "root")
			}
		}
		want["world_peer"] = want["peer"]
		if peer, err := strconv.Atoi(want["peer"]); err == nil && want["comm"] == "half" {
			want["world_peer"] = strconv.Itoa(2*peer + rank%2)
		}
		for name, value := range got {
			if truth, ok := want[name]; value != truth && (ok || name != "count" && name != "type") {
				wrong = true
			}
		}
	}
	return right && !wrong, whole && !wrong, wrong
}

type score struct{ ranks, right, whole int }

// scores are kept by library, and by the kind of call and of source.
type scores map[[2]string]*score

func (all scores) add(t *testing.T, library, source string, truth []stated, calls map[int]*archive.Call) {
	for rank, s := range truth {
		right, whole, wrong := s.compare(calls[rank], rank, len(truth))
		column, report := source, t.Logf
		if wrong {
			report = t.Errorf
		}
		if strings.HasPrefix(s.function, "MPI_Wait") {
			column += " waits"
		}
		if wrong || !whole && column != "dead waits" {
			report("%s rank %d is in %v, and was read as %s", source, rank, s, spell(calls[rank], rank, len(truth)))
		}
		for _, row := range []string{library, "all"} {
			key := [2]string{row, column}
			if all[key] == nil {
				all[key] = new(score)
			}
			all[key].ranks++
			if right {
				all[key].right++
			}
			if whole {
				all[key].whole++
			}
		}
	}
}

func spell(call *archive.Call, rank, ranks int) string {
	if call == nil {
		return "in no call"
	}
	text := fmt.Sprintf("%s, partial %v:", call.Function, call.Partial)
	for _, op := range call.Operations {
		text += fmt.Sprint(" ", fieldsOf(op, rank, ranks))
	}
	return text
}

func (all scores) check(t *testing.T) {
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		s := all[key]
		t.Logf("%-9s %-10s %3d ranks, %3d with peer, tag and communicator, %3d with every value", key[0], key[1], s.ranks, s.right, s.whole)
	}
	for key, s := range all {
		percent := map[string]int{"live": 95, "dead": 85, "live waits": 90}[key[1]]
		// Debian's Open MPI keeps a receive's peer and tag only on the heap. It must not pull the six libraries together under the mark.
		if key[1] == "dead" && (key[0] == "openmpi" || key[0] == "all" && os.Getenv("JOBCRASH_MATRIX") != "all") {
			percent = 65
		}
		if 100*s.right < percent*s.ranks {
			t.Errorf("%s: only %d of %d ranks were read, and %d%% should be", key, s.right, s.ranks, percent)
		}
	}
}
