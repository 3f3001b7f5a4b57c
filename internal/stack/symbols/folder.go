package symbols

// BuildFolder returns the folder in which the code at an ELF virtual address was compiled, or "".
func (m *Module) BuildFolder(address uint64) string {
	m.mu.Lock()
	defer m.unlock()
	return m.dwarf().BuildFolder(address)
}
