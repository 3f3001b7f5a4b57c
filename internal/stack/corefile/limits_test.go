package corefile_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/test/memcap"
)

func TestCoresPastTheLimitsAreRefusedUnread(t *testing.T) {
	const terabyte = 1 << 40
	le, real := binary.LittleEndian, smallCore(t)
	notes := le.Uint64(real[32:]) // the first program header
	manySegments, hugeNotes := bytes.Clone(real[:64]), bytes.Clone(real[:notes+56])
	le.PutUint16(manySegments[56:], 0xffff)
	le.PutUint64(manySegments[40:], 1<<20)
	le.PutUint16(hugeNotes[56:], 1)
	le.PutUint64(hugeNotes[notes+32:], terabyte/2)

	memcap.Allow(t, 384)
	for name, file := range map[string]*memcap.Padded{
		"four billion segments":    {Start: manySegments, Fill: 0xff},
		"half a terabyte of notes": {Start: hugeNotes},
	} {
		if _, err := corefile.Open(file, terabyte); err == nil || file.Read > 65<<20 {
			t.Errorf("%s: read %d bytes and got %v", name, file.Read, err)
		}
	}
}
