package observation

import (
	"bytes"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// maxErrors is how much of a process's own standard error is kept.
const maxErrors = 2 << 10

// encoded is the lines of a key whose heading was cut off.
var encoded = lazy.Regexp(`^([A-Za-z0-9+/=]+\r?\n)*`)

// Errors keeps the end of what one process writes to its standard error. Processes
// share their output, and this is how the judge tells whose a message was.
type Errors struct {
	text    []byte
	midLine bool // the start of the first line is missing
}

// Add takes the next bytes. After a loss, those that came before no longer lead up to them.
func (e *Errors) Add(data []byte, afterLoss bool) {
	if afterLoss {
		e.text, e.midLine = e.text[:0], true
	}
	// The slack keeps a flood from moving the text at every write.
	if len(e.text)+len(data) > 2*maxErrors {
		data = data[max(len(data)-maxErrors, 0):]
		e.text, e.midLine = append(e.text[:0], e.text[max(len(e.text)+len(data)-maxErrors, 0):]...), true
	}
	e.text = append(e.text, data...)
}

// Lines leaves out a line that lacks its start, since a part of a secret could not be recognized.
func (e *Errors) Lines() string {
	text := e.text[max(len(e.text)-maxErrors, 0):]
	if e.midLine || len(text) < len(e.text) {
		_, text, _ = bytes.Cut(text, []byte{'\n'})
		text = text[len(encoded().Find(text)):]
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return "" // it is data
	}
	return string(bytes.ToValidUTF8(text, nil))
}
