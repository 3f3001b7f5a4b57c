// Package lists has the operations on slices that the standard library lacks.
// Each keeps the order of its input and leaves the input as it was.
package lists

// GroupBy returns the items that have the same key together, in the order first met.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i = len(groups)
			index[k], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Map returns what f makes of each item, or nil if there are none.
func Map[T, U any](items []T, f func(T) U) (all []U) {
	for _, item := range items {
		all = append(all, f(item))
	}
	return all
}

// Where returns the items that match, or nil.
func Where[S ~[]T, T any](items S, match func(T) bool) (some S) {
	for _, item := range items {
		if match(item) {
			some = append(some, item)
		}
	}
	return some
}

// Find returns the first item that matches, or the zero value.
func Find[T any](items []T, match func(T) bool) (found T) {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return found
}
