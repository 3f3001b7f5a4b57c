//go:build race

package memcap

// The race detector maps up to three bytes of its own for each byte of the heap.
func init() { mappedPerByte = 4 }
