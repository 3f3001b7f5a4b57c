package python

import (
	"encoding/hex"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/coretest"
)

// printTables prints each code object of some sources: its table, its first line, and each instruction's line.
const printTables = `
import sys
def show(code):
    if sys.version_info < (3, 10):
        import dis
        starts, line, lines = dict(dis.findlinestarts(code)), 0, []
        for at in range(0, len(code.co_code), 2):
            line = starts.get(at, line)
            lines.append(line)
    else:
        lines = [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    print("x" + (code.co_lnotab if sys.version_info < (3, 10) else code.co_linetable).hex(), code.co_firstlineno, *lines)
    for constant in code.co_consts:
        if type(constant) is type(code):
            show(constant)
show(compile(open(sys.argv[1], encoding="utf-8").read(), "", "exec"))
show(compile("for _ in x:\n" + "\n" * 5000 + " f(" + "a, " * 200 + "\n" * 300 + "b)", "", "exec"))
`

// A table may be cut anywhere, and must then give the right line or say that it cannot.
func TestLinesMatchPython(t *testing.T) {
	t.Parallel()
	for i, version := range versions {
		program, _ := installed(t, version)
		find, checked := layouts[0x0309+uint16(i)].findLine, 0
		for row := range strings.Lines(coretest.Run(t, program, "-I", "-S", "-B", "-c", printTables, "testdata/app.py")) {
			fields := strings.Fields(row)
			table, err := hex.DecodeString(fields[0][1:])
			if err != nil {
				t.Fatal(err)
			}
			first, _ := strconv.Atoi(fields[1])
			for n, want := range fields[2:] {
				for length := range len(table) + 1 {
					got, within := find(table[:length], first, int64(n*instructionSize))
					if checked++; (within || length == len(table)) && strconv.Itoa(got) != want {
						t.Fatalf("%s: %d bytes of %x put instruction %d on line %d, not %s", version, length, table, n, got, want)
					}
				}
			}
		}
		if checked < 10000 {
			t.Errorf("%s: only %d lines were checked", version, checked)
		}
	}
}
