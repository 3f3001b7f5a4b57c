package pickle_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/hpc/torch/pickle"
)

// pickled has Python write an expression under each protocol that is read.
func pickled(t *testing.T, expression string) (all [][]byte) {
	t.Helper()
	const separator = "\x00next\x00"
	out, err := exec.Command("python3", "-c", `import collections, os, pickle, sys
class Bomb:
    def __reduce__(self): return os.system, ("false",)
shared = [1]
sys.stdout.buffer.write(b"\0next\0".join(pickle.dumps(`+expression+`, p) for p in range(2, 6)))`).Output()
	if err != nil {
		t.Fatal(err)
	}
	for one := range strings.SplitSeq(string(out), separator) {
		all = append(all, []byte(one))
	}
	return all
}

func TestPlainData(t *testing.T) {
	list := func(items ...any) *pickle.List { return &pickle.List{Items: items} }
	want := pickle.Dict{
		"numbers": list(int64(0), int64(255), int64(256), int64(-1), int64(70000), int64(1<<62), int64(-1<<40), 0.5),
		"others":  list(nil, true, false, "é", strings.Repeat("x", 300), pickle.Dict{"one": list()}),
		"tuples":  list(list(), list("a"), list("a", "b"), list("a", "b", "c"), list("a", "b", "c", "d")),
		"shared":  list(list(int64(1)), list(int64(1))),
	}
	for _, data := range pickled(t, `{"numbers": [0, 255, 256, -1, 70000, 2**62, -2**40, .5], "others": [None, True, False, "\xe9", "x" * 300, {"one": []}],
		"tuples": [tuple("abcd"[:n]) for n in range(5)], "shared": [shared, shared]}`) {
		got, err := pickle.Load(data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("protocol %d: %v\n%s", data[1], err, diff)
		}
		for n := range data {
			if _, err := pickle.Load(data[:n]); err == nil {
				t.Errorf("protocol %d: its first %d bytes were taken for all", data[1], n)
			}
		}
	}
}

func TestAnythingElseIsRefused(t *testing.T) {
	for _, expression := range []string{`{"entries": [Bomb()]}`, "collections.OrderedDict(a=1)"} {
		for _, data := range pickled(t, expression) {
			if got, err := pickle.Load(data); got != nil || err == nil || !strings.Contains(err.Error(), "not plain data") {
				t.Errorf("%s under protocol %d gave %v, %v", expression, data[1], got, err)
			}
		}
	}
	for name, data := range map[string]string{
		"a number of nine bytes": "\x8a\x09123456789.", "a list as a key": "}]Ns.", "an unknown reference": "h\x01.",
		"a string longer than the file": "X\xff\xff\xff\xffabc.", "items below their mark": "]NN(\x86e.", "a flood": strings.Repeat("}", 1<<20) + ".",
	} {
		if _, err := pickle.Load([]byte(data)); err == nil {
			t.Errorf("%s was read", name)
		}
	}
}
