package archive_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobcrash/jobcrash/archive"
)

// numbers returns n bytes of smooth doubles, noisy doubles or floats.
func numbers(kind byte, n int) (data []byte) {
	jitter := noise(kind, n+8)
	for i := 0; len(data) < n; i++ {
		switch x := float64(i) / 1000; kind % 3 {
		case 0:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(300+float64(x*x)))
		case 1:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(float64(binary.LittleEndian.Uint32(jitter[8*i:]))))
		default:
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(i)/1024+float32(jitter[4*i])))
		}
	}
	return data[:n]
}

// positions returns n bytes of the x, y and z of points that lie near each other, as doubles or as floats.
func positions(width, n int) (data []byte) {
	point := [3]int{3 << 20, -50 << 20, 700 << 20}
	for i, step := range noise(7, n/width+1) {
		point[i%3] += int(int8(step)) << 6
		if x := float64(point[i%3]) / (1 << 20); width == 8 {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(x))
		} else {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(x)))
		}
	}
	return data[:n]
}

// neighbours returns n bytes of lists, each of which has most of the indexes in a window that slides over a table.
// Some of the table's entries are far from the others, and some come back after a long time.
func neighbours(n int) (data []byte) {
	const window = 40
	table, chance := noise(8, 4<<10), noise(9, n+2*window)
	for first := 0; len(data) < n; first++ {
		for i := first; i < first+window; i++ {
			if chance = chance[1:]; chance[0] >= 64 {
				data = binary.LittleEndian.AppendUint32(data, binary.LittleEndian.Uint32(table[4*(i%1024):])>>(i%4*8))
			}
		}
	}
	return data[:n]
}

// decimals returns n bytes of doubles from 0.00 to 99.99.
func decimals(n int) (data []byte) {
	for chance := noise(11, n/2+4); len(data) < n; chance = chance[4:] {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(float64(binary.LittleEndian.Uint32(chance)%10000)/100))
	}
	return data[:n]
}

// arrays returns one array of every kind that is coded in its own way, with text between them and an odd end.
func arrays() []byte {
	const size = 128 << 10
	var cubes, text []byte
	words := []string{"a rank ", "waits for ", "the message of ", "another, and "}
	for i, chance := range noise(10, size/8) {
		cubes, text = binary.LittleEndian.AppendUint64(cubes, uint64(i*i*i)), append(text, words[chance%4]...)
	}
	return slices.Concat(neighbours(size), positions(8, size), text[:size], positions(4, size), cubes, numbers(1, size/4+77))
}

// layout draws a core whose runs may repeat its own, and other cores', at any shift.
func layout(t *rapid.T) (core []byte) {
	for range rapid.IntRange(0, 7).Draw(t, "runs") {
		n := rapid.SampledFrom([]int{1, 16, 48, 4095, 4096, 12288, 70000, 300000, 1<<20 + 16}).Draw(t, "length")
		switch kind := rapid.ByteRange(0, 15).Draw(t, "kind"); kind / 3 {
		case 0:
			core = append(core, bytes.Repeat([]byte{kind}, n)...)
		case 1:
			core = append(core, numbers(kind, n)...)
		case 4:
			core = append(core, [][]byte{neighbours(n), positions(4, n), positions(8, n)}[kind%3]...)
		case 5:
			core = append(core, decimals(n)...)
		default:
			core = append(core, noise(kind/2, n)...)
		}
	}
	return core
}

func pooled(t *testing.T, cores ...[]byte) []byte {
	return build(t, func(w *archive.Writer) (err error) {
		pool := archive.NewPool(3)
		for i, core := range cores {
			err = errors.Join(err, pool.WriteCore(w, archive.CoreItem("p", i), bytes.NewReader(core)))
		}
		return err
	})
}

type memoryFile []byte

func (f memoryFile) WriteAt(p []byte, offset int64) (int, error) { return copy(f[offset:], p), nil }

func TestCoresReadBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cores := [][]byte{layout(rt), layout(rt), layout(rt)}
		r, err := open(pooled(t, cores...))
		if err != nil {
			rt.Fatal(err)
		}
		for i, want := range cores {
			item := archive.CoreItem("p", i)
			alone, err := open(build(t, func(w *archive.Writer) error { return w.CopyCore(r, item) }))
			if err != nil {
				rt.Fatal(err)
			}
			if got, err := readCore(alone, item); err != nil || !bytes.Equal(got, want) {
				rt.Fatalf("%s differs when copied alone (%v)", item, err)
			}
			core, err := archive.OpenCore(r, item)
			if err != nil {
				rt.Fatal(err)
			}
			if got := make(memoryFile, core.Size()); core.WriteSparse(got) != nil || !bytes.Equal(got, want) {
				rt.Fatalf("%s differs when written sparse", item)
			}
			offset := rapid.IntRange(0, len(want)).Draw(rt, "offset")
			got := bytes.Repeat([]byte{0xff}, rapid.IntRange(1, len(want)+1).Draw(rt, "count"))
			n, err := core.ReadAt(got, int64(offset))
			if !bytes.Equal(got[:n], want[offset:min(offset+len(got), len(want))]) || (err == io.EOF) != (n < len(got)) {
				rt.Fatalf("read %d bytes of %s, %v, and not those written", n, item, err)
			}
		}
	})
}

func TestWhatIsRepeatedIsStoredOnce(t *testing.T) {
	table := noise(1, 4<<20)
	pages := slices.Collect(slices.Chunk(table, 4096))
	slices.Reverse(pages)
	for name, other := range map[string][]byte{
		"the same":         table,
		"in another order": slices.Concat(pages...),
		"shifted":          slices.Concat(noise(2, 1040), table),
		"zeros":            make([]byte, 64<<20),
	} {
		if size := len(pooled(t, table, other)); size > len(table)*21/20 {
			t.Errorf("%s: %d bytes for a table of %d", name, size, len(table))
		}
	}
}

func TestNumbersShrinkAndNoiseDoesNotGrow(t *testing.T) {
	const size = 4 << 20
	for name, c := range map[string]struct {
		data []byte
		most float64
	}{
		"smooth doubles": {numbers(0, size), 0.6}, "noisy doubles": {numbers(1, size), 0.6},
		"floats": {numbers(2, size), 0.8}, "noise": {noise(1, size), 1.001},
		"positions as doubles": {positions(8, size), 0.25}, "positions as floats": {positions(4, size), 0.38},
		"neighbour lists":                  {neighbours(size), 0.15},
		"rounded decimals":                 {decimals(size), 0.38},
		"noise that repeats at odd places": {bytes.Repeat(noise(1, 20001), 200), 0.1},
	} {
		if ratio := float64(len(pooled(t, c.data))) / float64(len(c.data)); ratio > c.most {
			t.Errorf("%s: stored in %.3f of their size", name, ratio)
		}
	}
}

func TestForgottenCoreIsNotNeeded(t *testing.T) {
	pool, table := archive.NewPool(1), noise(1, 1<<20)
	build(t, func(w *archive.Writer) error { return pool.WriteCore(w, "cores/lost", bytes.NewReader(table)) })
	pool.Forget("cores/lost")
	r, err := open(build(t, func(w *archive.Writer) error { return pool.WriteCore(w, "cores/kept", bytes.NewReader(table)) }))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readCore(r, "cores/kept"); err != nil || !bytes.Equal(got, table) {
		t.Errorf("it does not read back: %v", err)
	}
}

func TestDamagedBlockIsNamedAndOthersStayReadable(t *testing.T) {
	want := noise(1, 3<<20)
	data := pooled(t, want)
	data[3<<19] ^= 1
	r, err := open(data)
	if err != nil {
		t.Fatal(err)
	}
	core, err := archive.OpenCore(r, "cores/p.0")
	if err != nil {
		t.Fatal(err)
	}
	got := make(memoryFile, len(want))
	if err := core.WriteSparse(got); !errors.Is(err, archive.ErrDamaged) || !strings.Contains(err.Error(), "cores/p.0, block 1:") {
		t.Errorf("got %v", err)
	}
	if clear(want[1<<20 : 2<<20]); !bytes.Equal(got, want) {
		t.Error("the other blocks differ")
	}
}
