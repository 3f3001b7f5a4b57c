package debuginfo

// BuildFolder returns the folder in which the code at an address was compiled, or "".
func (d *Data) BuildFolder(address uint64) string {
	if d == nil {
		return ""
	}
	offset, ok := d.find(address)
	if !ok {
		return ""
	}
	u := d.unit(offset)
	return u.text(u.root.values[directory], u.bytes)
}
