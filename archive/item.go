package archive

import (
	"fmt"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// Item names a unit that is stored, fetched or left out as a whole: its kind, a slash, and a name
// that is safe in a path or an object key.
//
// An archive holds items. A part is the evidence from one node; the bulk it refers to (cores, stack
// memory, binaries) is kept in items of their own, so that it can travel later or be left out.
type Item string

// The kinds of Item. A reader carries along kinds that it does not know.
const (
	KindPart   = "parts"
	KindCore   = "cores"
	KindFile   = "files"
	KindMemory = "memory"
)

// PartItem names the part with this ID.
func PartItem(id string) Item { return Item(KindPart + "/" + id) }

// CoreItem names the nth core of a part.
func CoreItem(partID string, n int) Item { return Item(fmt.Sprintf("%s/%s.%d", KindCore, partID, n)) }

// MemoryItem names the images of a part.
func MemoryItem(partID string) Item { return Item(KindMemory + "/" + partID) }

// FileItem names a file by the SHA-256 of its content.
func FileItem(sum []byte) Item { return Item(fmt.Sprintf("%s/%x", KindFile, sum)) }

// Kind returns what is before the slash.
func (i Item) Kind() string {
	kind, _, _ := strings.Cut(string(i), "/")
	return kind
}

// IsBulk reports whether i is an item other than a part.
func (i Item) IsBulk() bool { return i != "" && i.Kind() != KindPart }

// Name returns what is after the slash.
func (i Item) Name() string {
	_, name, _ := strings.Cut(string(i), "/")
	return name
}

var itemPattern = lazy.Regexp(`^[a-z]+/[A-Za-z0-9_][A-Za-z0-9._+-]*$`)

// Valid reports whether i is well formed.
func (i Item) Valid() bool { return len(i) <= 200 && itemPattern().MatchString(string(i)) }

// entry names one of the item's ZIP entries.
func (i Item) entry(leaf string) string { return string(i) + "/" + leaf }

// The entries of each kind of item.
const (
	leafPart    = "part.cbor"
	leafContent = "content"
	leafIndex   = "index.cbor"
	leafBlocks  = "blocks"
)

// Finder gives the archive that holds an item, or an error that wraps
// fs.ErrNotExist. A job's items may be spread over many archives.
type Finder interface {
	Find(Item) (*Reader, error)
}
