package secret_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/secret"
)

const token = "Zq81xW0pLk3mB7vTa9c4Hy6e"

func knowing(environ ...string) *secret.Set {
	s := secret.NewSet(nil)
	s.LearnPart(&archive.Part{Environments: [][]string{environ}, Modules: []archive.Module{{Path: "/opt/3f9a1c7e5b2d/libtide.so"}}})
	return s
}

func stars(text string) string { return strings.Repeat("*", len(text)) }

func wide(text string) (memory string) {
	for _, c := range text {
		memory += string(c) + "\x00\x00\x00"
	}
	return memory
}

func TestMemoryKeepsItsLayout(t *testing.T) {
	const returnAddress = 0x55d000001200 + uint64('a') // its first byte would go on the token
	pointer := string(binary.LittleEndian.AppendUint64(nil, returnAddress))
	for name, c := range map[string]struct{ memory, want string }{
		"a whole value":      {"\x01\x02" + token + "\x00\xff", "\x01\x02" + stars(token) + "\x00\xff"},
		"a piece":            {"\xff" + token[5:13] + "\xff", "\xff********\xff"},
		"under a frame":      {token[:16] + pointer, stars(token[:16]) + pointer},
		"wide characters":    {"\xff\xff\xff\xff" + wide("x "+token), "\xff\xff\xff\xff" + wide("x "+stars(token))},
		"short values":       {"\x00app\x00--password\x00abc\x00DB_PASS=a b\x00SORT_KEY=1\x00", "\x00app\x00--password\x00***\x00DB_PASS=***\x00SORT_KEY=1\x00"},
		"named only here":    {"\xff?token=Nw7Qr2Ty5Ui8\xffNw7Qr2Ty5Ui8\xff", "\xff?token=************\xff************\xff"},
		"a library's folder": {"\xff/opt/3f9a1c7e5b2d/libtide.so\x00", "\xff/opt/3f9a1c7e5b2d/libtide.so\x00"},
	} {
		// Wherever the memory is split, the result is the same.
		for at := range len(c.memory) {
			original := []byte(c.memory)
			image := &archive.Image{
				Mappings: []archive.Mapping{{Start: 0x55d000000000, End: 0x55d000002000}},
				Segments: []archive.Segment{{Address: 0x7000 + uint64(at), Data: original[at:]}, {Address: 0x7000, Data: original[:at]}},
			}
			s := knowing("A_TOKEN="+token, "BUILD_KEY=3f9a1c7e5b2d")
			s.LearnImage(image)
			s.ScrubImage(image)
			if got := slices.Concat(image.Segments[1].Data, image.Segments[0].Data); string(got) != c.want || string(original) != c.memory {
				t.Errorf("%s, split at %d: got %q", name, at, got)
				break
			}
		}
	}
}

func TestRegisters(t *testing.T) {
	word := func(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text)) }
	registers := map[int]uint64{0: word(token[3:11]), 1: word("ordinary"), 7: 0x7ffc12345678}
	knowing("A_TOKEN=" + token).ScrubImage(&archive.Image{Threads: []archive.ThreadState{{Registers: registers}}})
	if registers[0] != word("********") || registers[1] != word("ordinary") || registers[7] != 0x7ffc12345678 {
		t.Errorf("got %x", registers)
	}
}
