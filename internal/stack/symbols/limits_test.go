package symbols_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/coretest"
	"github.com/jobcrash/jobcrash/test/memcap"
)

func TestFilesPastTheLimitsAreRefusedUnread(t *testing.T) {
	const terabyte = 1 << 40
	program := compile(t, "-gz")
	_, address := fault(t, newCache(t), crash(t, program))
	le, data := binary.LittleEndian, coretest.Read(t, program)
	hugeSections, bomb := bytes.Clone(data), bytes.Clone(data)
	for i := range uint64(le.Uint16(data[60:]) - 1) { // all but their names
		le.PutUint64(hugeSections[le.Uint64(data[40:])+64*i+32:], terabyte/2)
	}
	le.PutUint64(coretest.SectionBytes(t, bomb, ".debug_info")[8:], terabyte)

	memcap.Allow(t, 384)
	for name, start := range map[string][]byte{"huge sections": hugeSections, "a section that says it inflates to a terabyte": bomb} {
		file := &memcap.Padded{Start: start}
		m, err := newCache(t).Open("app", file, terabyte)
		if err != nil {
			t.Fatal(err)
		}
		m.Lookup(address)
		if m.CallFrame(address); file.Read > 1<<30 || strings.Contains(m.Problem(), "internal error") {
			t.Errorf("%s: read %d bytes, with problem %q", name, file.Read, m.Problem())
		}
	}
}

func TestScopesNestedPastTheLimitLeaveTheSymbol(t *testing.T) {
	const depth = 1100
	source := coretest.TempDir(t) + "/deep.c"
	coretest.Write(t, source, []byte("int main(void) {"+strings.Repeat("{ volatile int v = 1;", depth)+
		"*(volatile int *)0 = v;"+strings.Repeat("}", depth+1)))
	cache := newCache(t)
	s := crash(t, coretest.Compile(t, "gcc", source, "-g"))
	memcap.Allow(t, 384)
	if m, address := fault(t, cache, s); !strings.HasPrefix(place(m, address), "main ") || !strings.Contains(m.Problem(), "DWARF") {
		t.Errorf("found %q with problem %q", place(m, address), m.Problem())
	}
}
