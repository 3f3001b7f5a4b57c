package symbols_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/test/coretest"
)

func TestCorruptDWARFLeavesTheSymbolAndSaysWhy(t *testing.T) {
	for _, flag := range []string{"-gz=none", "-gz"} {
		program := compile(t, flag)
		_, address := fault(t, newCache(t), crash(t, program))
		for _, section := range []string{".debug_info", ".debug_abbrev", ".debug_line"} {
			data := coretest.Read(t, program)
			part := coretest.SectionBytes(t, data, section)
			copy(part, bytes.Repeat([]byte{0xee}, len(part)))
			m := open(t, newCache(t), data)
			if got := place(m, address); !strings.Contains(got, "pack ") || !strings.Contains(m.Problem(), "corrupt DWARF") {
				t.Errorf("%s %s: found %q with problem %q", flag, section, got, m.Problem())
			}
		}
	}
}

func TestFileCutShortStillUnwinds(t *testing.T) {
	program := compile(t)
	_, address := fault(t, newCache(t), crash(t, program))
	data := coretest.Read(t, program)
	if m := open(t, newCache(t), data[:len(data)-100]); m.CallFrame(address) == nil || !strings.Contains(m.Problem(), "cut short") {
		t.Errorf("rules %v, problem %q", m.CallFrame(address), m.Problem())
	}
}

// query asks a module everything about the code of app.c, which follows the
// first page. A module survives a panic, but none should happen.
func query(t *testing.T, data []byte) {
	cache := symbols.NewCache(symbols.Options{DebugDirs: []string{}})
	defer cache.Close()
	m, err := cache.Open("app", bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return
	}
	for address := uint64(0x1000); address < 0x11a0; address += 12 {
		m.Lookup(address)
		m.CallFrame(address)
	}
	if address, size, ok := m.Symbol("version"); ok && len(m.ReadData(address, int(size))) > int(size) {
		t.Fatal("read more than was asked for")
	}
	if strings.Contains(m.Problem(), "internal error") {
		t.Fatal(m.Problem())
	}
}

func TestCorruptFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for flag, sections := range map[string]string{
		"-gdwarf-5":                       ".debug_info .debug_abbrev .debug_line .debug_aranges .debug_rnglists .eh_frame .eh_frame_hdr .symtab .strtab .shstrtab",
		"-gdwarf-4":                       ".debug_info .debug_line .debug_ranges",
		"-gz":                             ".debug_info .debug_line",
		"-fno-asynchronous-unwind-tables": ".debug_frame",
	} {
		data := coretest.Read(t, compile(t, flag))
		parts := [][]byte{data[:1024], data[len(data)-2400:]} // the two tables of headers
		for _, section := range strings.Fields(sections) {
			parts = append(parts, coretest.SectionBytes(t, data, section))
		}
		for i, part := range parts {
			const rounds = 150
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range rounds {
				restore := coretest.Corrupt(random, part)
				query(t, data)
				restore()
			}
			if runtime.ReadMemStats(&after); (after.TotalAlloc-before.TotalAlloc)/rounds > 4<<20 {
				t.Errorf("%s, part %d: %d bytes allocated a round", flag, i, (after.TotalAlloc-before.TotalAlloc)/rounds)
			}
		}
	}
}

func FuzzELF(f *testing.F) {
	for _, flag := range []string{"-gdwarf-4", "-gdwarf-5", "-gz"} {
		f.Add(coretest.Read(f, compile(f, flag)))
	}
	f.Fuzz(query)
}

// fuzzSections varies two sections of a sound file, so that every input gets past the headers.
func fuzzSections(f *testing.F, first, second string) {
	data := coretest.Read(f, compile(f))
	f.Add(coretest.SectionBytes(f, data, first), coretest.SectionBytes(f, data, second))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		changed := bytes.Clone(data)
		copy(coretest.SectionBytes(t, changed, first), a)
		copy(coretest.SectionBytes(t, changed, second), b)
		query(t, changed)
	})
}

func FuzzEntries(f *testing.F) { fuzzSections(f, ".debug_info", ".debug_abbrev") }
func FuzzLines(f *testing.F)   { fuzzSections(f, ".debug_line", ".debug_rnglists") }
func FuzzCFI(f *testing.F)     { fuzzSections(f, ".eh_frame", ".eh_frame_hdr") }
