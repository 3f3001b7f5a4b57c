package archive

import (
	"errors"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// FormatVersion is the newest version of the format that this package writes and
// reads. Adding a field or a kind of item does not change it.
const FormatVersion = 2

// firstFormat is what an archive says unless it holds something newer, so that
// older readers open all that they can.
const firstFormat = 1

// Errors that reading wraps.
var (
	ErrNotArchive  = errors.New("not a jobcrash archive")
	ErrDamaged     = errors.New("damaged archive")
	ErrNewerFormat = errors.New("archive is from a newer jobcrash")
	ErrLimit       = errors.New("archive exceeds a limit")
)

// An entry may be at most MaxExpansion times its compressed size, plus
// expansionAllowance. The writer pads what compresses better than that.
const (
	MaxExpansion       = 1000
	expansionAllowance = 64 << 10
)

const manifestName = "jobcrash.cbor"

// manifest is the last entry of an archive, and holds the size and digest of every other.
type manifest struct {
	Format  int        `codec:"format"`
	Entries []entry    `codec:"entries"`
	Omitted []Omission `codec:"omitted,omitempty"`
}

type entry struct {
	Name   string `codec:"name"`
	Size   uint64 `codec:"size"`
	SHA256 []byte `codec:"sha256"`
}

// Omission is an item that a part refers to and the archive knowingly lacks.
type Omission struct {
	Item   Item   `codec:"item"`
	Reason string `codec:"reason"`
}

var leafPattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// splitEntry returns the item that an entry belongs to, which is "" for a note
// at the top of the archive.
func splitEntry(name string) (item Item, ok bool) {
	slash := strings.LastIndexByte(name, '/')
	if slash >= 0 {
		item = Item(name[:slash])
	}
	return item, (slash < 0 || item.Valid()) && leafPattern().MatchString(name[slash+1:])
}
