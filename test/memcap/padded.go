package memcap

// Padded is a file of any size: some bytes, and then one byte for ever. It counts what is read.
type Padded struct {
	Start []byte
	Fill  byte
	Read  int64
}

// ReadAt never fails.
func (p *Padded) ReadAt(b []byte, offset int64) (int, error) {
	p.Read += int64(len(b))
	for i := copy(b, p.Start[min(offset, int64(len(p.Start))):]); i < len(b); i++ {
		b[i] = p.Fill
	}
	return len(b), nil
}
