package archive_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/ugorji/go/codec"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// fill gives every field a value, also one that is added later.
func fill(v reflect.Value, n int) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), n)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), n)
		fill(v.Index(1), n+1)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(madeup.Start.Add(time.Duration(n) * 123456789).In(time.FixedZone("", 3600))))
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i), n+i)
		}
	case reflect.String:
		v.SetString(fmt.Sprint("cores/", n))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(1-n%2*2) << (3 * n % 60))
	default:
		v.SetUint(uint64(n + 1))
	}
}

func filledRecord(t testing.TB) []byte {
	p := madeup.Job{Nodes: 1, PerNode: 3, Rank: madeup.Except(nil)}.Part(0)
	p.ID = "a"
	q := &p.Processes[1]
	fill(reflect.ValueOf(q).Elem(), 0)
	fill(reflect.ValueOf(&p.Steps[0].Tasks[1]).Elem(), 0)
	q.Env.Base, q.Modules, q.Snapshots, p.Environments[0] = 0, archive.None, q.Snapshots[:1], p.Environments[0][:3]
	q.Snapshots[0].FaultFrame, q.Snapshots[0].Threads[0].Stack, q.Snapshots[0].Threads[1].Stack = 1, 0, 1
	p.Processes[2].Snapshots[0].Threads[0].Call = q.Snapshots[0].Threads[1].Call
	record, err := archive.EncodePart(p)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func archiveOf(t testing.TB, fill func(*archive.Writer) error) *archive.Reader {
	var data bytes.Buffer
	w := archive.NewWriter(&data)
	if err := errors.Join(fill(w), w.Close()); err != nil {
		t.Fatal(err)
	}
	r, err := archive.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// readBothWays fails unless packing changes nothing, and reports whether the part was packed.
func readBothWays(t testing.TB, record []byte) (packed bool) {
	r := archiveOf(t, func(w *archive.Writer) error { return w.WritePartRecord("a", bytes.NewReader(record)) })
	want, wantErr := r.ReadPart("parts/a")
	got, err := r.ReadPacked("parts/a", func(*archive.Part) { packed = true })
	if fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("got %v, want %v, of %x", err, wantErr, record)
	} else if err != nil {
		return false
	}
	if (got.Packed != nil) != packed || packed && got.Processes != nil || !cmp.Equal(got.Bulk(), want.Bulk(), cmpopts.EquateEmpty()) {
		t.Fatalf("the packed part is %+v", got)
	}
	compare := func() {
		if !reflect.DeepEqual(want, got) {
			t.Fatalf("%s\nof %x", cmp.Diff(want, got), record)
		}
	}
	got.Inspect(compare)
	got.Unpack()
	compare()
	return packed
}

func TestPackedPartHasEveryField(t *testing.T) {
	plain, err := archive.EncodePart(madeup.Job{Nodes: 1, PerNode: 5, Rank: madeup.Except(nil)}.VariedPart(0))
	if err != nil {
		t.Fatal(err)
	}
	// Each is decoded over the one before.
	for _, record := range [][]byte{plain, filledRecord(t), plain} {
		if !readBothWays(t, record) {
			t.Error("the part was not left packed")
		}
	}
}

func TestPackedPartIsCheckedLikeAnother(t *testing.T) {
	record := filledRecord(t)
	for i := 0; i < len(record); i += 19 {
		changed := bytes.Clone(record)
		changed[i] ^= 1 << (i % 8)
		readBothWays(t, changed)
		readBothWays(t, record[:i])
	}
}

// pairs is a map whose keys may repeat.
type pairs []any

func (pairs) MapBySlice() {}

// garble makes a few changes that leave a value valid CBOR: fields are lost, added, repeated and of other kinds.
func garble(random *rand.Rand, v any) any {
	const rarely = 400
	if random.IntN(rarely) == 0 {
		others := []any{nil, 0, -1, math.MinInt64, uint64(math.MaxUint64), 1 << 32, 1.0, true, "", []byte("a"), []any{}, pairs{}, time.Unix(1, 999_999_999)}
		return others[random.IntN(len(others))]
	}
	switch v := v.(type) {
	case []any:
		return lists.Map(v, func(element any) any { return garble(random, element) })
	case map[string]any:
		fields := pairs{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			switch random.IntN(rarely) {
			case 0, 1, 2, 3:
				continue
			case 4:
				fields = append(fields, "unknown", 1)
			case 5, 6, 7:
				fields = append(fields, key, v[key], key, halve(v[key]))
				continue
			}
			fields = append(fields, key, garble(random, v[key]))
		}
		return fields
	}
	return v
}

// halve leaves out every other field, which the library then takes from an earlier value.
func halve(v any) any {
	switch v := v.(type) {
	case []any:
		return lists.Map(v, halve)
	case map[string]any:
		fields := pairs{}
		for keys := range slices.Chunk(slices.Sorted(maps.Keys(v)), 2) {
			fields = append(fields, keys[0], v[keys[0]])
		}
		return fields
	}
	return v
}

func TestPackedPartIsReadAsTheLibraryReadsIt(t *testing.T) {
	handle := &codec.CborHandle{TimeRFC3339: true}
	handle.MapType = reflect.TypeFor[map[string]any]()
	var whole any
	codec.NewDecoderBytes(filledRecord(t), handle).MustDecode(&whole)
	const rounds = 400
	random, packed := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		var record []byte
		codec.NewEncoderBytes(&record, handle).MustEncode(garble(random, whole))
		if readBothWays(t, record) {
			packed++
		}
	}
	if packed < rounds/20 || packed == rounds {
		t.Errorf("%d of %d parts were left packed", packed, rounds)
	}
}

func TestPackedPartIsWrittenWithItsChanges(t *testing.T) {
	const hidden = "a later version's field"
	record := filledRecord(t)
	later := bytes.Replace(record, []byte("\x63dir\x65/work"), []byte("\x63new\x77"+hidden), 1)
	for name, c := range map[string]struct {
		record []byte
		change func(*archive.Part)
	}{
		"none":          {record, func(*archive.Part) {}},
		"environment":   {record, func(p *archive.Part) { p.Environments[0][0] = "A=" + archive.Redacted }},
		"frame":         {record, func(p *archive.Part) { p.Stacks[0].Frames[0].Line++ }},
		"process":       {record, func(p *archive.Part) { p.Unpack(); p.Processes[0].Dir = archive.Redacted }},
		"unknown field": {later, func(*archive.Part) {}},
	} {
		from := archiveOf(t, func(w *archive.Writer) error { return w.WritePartRecord("a", bytes.NewReader(c.record)) })
		want, err := from.ReadPart("parts/a")
		if err != nil {
			t.Fatal(err)
		}
		p, err := from.ReadPacked("parts/a", func(*archive.Part) {})
		if err != nil {
			t.Fatal(err)
		}
		// Nothing could hide a secret in an unknown field, so its part must not be copied as it is.
		if (p.Packed == nil) != (name == "unknown field") {
			t.Errorf("%s: packed is %v", name, p.Packed != nil)
		}
		c.change(want)
		c.change(p)
		got, err := archiveOf(t, func(w *archive.Writer) error { return w.WritePart(p) }).ReadPart("parts/a")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func FuzzPacked(f *testing.F) {
	f.Add(filledRecord(f))
	f.Fuzz(func(t *testing.T, record []byte) { readBothWays(t, record) })
}
