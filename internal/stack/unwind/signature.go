package unwind

import (
	"crypto/sha256"
	"fmt"
)

// signatureDepth reaches past the C library's frames of an abort or a failed assertion.
const signatureDepth = 8

// Signature is the same for processes of one build that took the same signal in
// the same place, wherever their modules were loaded.
func (s Stack) Signature(signal int) string {
	frames := s.Frames
	if s.Fault != nil {
		signal, frames = s.Fault.Number, frames[s.FaultAt:]
	}
	text, depth := fmt.Append(nil, signal), 0
	for _, f := range frames {
		if f.Module != nil && !f.Inlined && depth < signatureDepth {
			text, depth = fmt.Appendf(text, " %s+%x", f.Module.Path, f.Offset), depth+1
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}
