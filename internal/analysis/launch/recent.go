package launch

// recent lets neighbouring ranks share equal values, which must then not change.
type recent[T comparable] [4]*T

func (r *recent[T]) share(value T) *T {
	for _, known := range r {
		if known != nil && *known == value {
			return known
		}
	}
	copy(r[1:], r[:])
	r[0] = new(value)
	return r[0]
}
