package archive_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobcrash/jobcrash/archive"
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

// readBothWays fails unless packing changes nothing, and reports whether the part was packed.
func readBothWays(t testing.TB, record []byte) (packed bool) {
	var data bytes.Buffer
	w := archive.NewWriter(&data)
	if err := errors.Join(w.WritePartRecord("a", bytes.NewReader(record)), w.Close()); err != nil {
		t.Fatal(err)
	}
	r, err := archive.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
	if err != nil {
		t.Fatal(err)
	}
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
		if !reflect.DeepEqual(want, got) && !cmp.Equal(want, got, cmpopts.EquateEmpty()) {
			t.Fatalf("%s\nof %x", cmp.Diff(want, got, cmpopts.EquateEmpty()), record)
		}
	}
	got.Inspect(compare)
	got.Unpack()
	compare()
	return packed
}

func TestPackedPartHasEveryField(t *testing.T) {
	plain, err := archive.EncodePart(madeup.Job{Nodes: 1, PerNode: 5, Rank: madeup.Except(nil)}.Part(0))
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
	for i := 0; i < len(record); i += 7 {
		changed := bytes.Clone(record)
		changed[i] ^= 1 << (i % 8)
		readBothWays(t, changed)
		readBothWays(t, record[:i])
	}
}

func FuzzPacked(f *testing.F) {
	f.Add(filledRecord(f))
	f.Fuzz(func(t *testing.T, record []byte) { readBothWays(t, record) })
}
