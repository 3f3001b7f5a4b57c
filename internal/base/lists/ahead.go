package lists

import "iter"

// Ahead is Map for work that waits: it calls f for up to n items at once, and yields the results in
// the order of the items. If the loop ends early, it waits for the calls that have begun.
func Ahead[T, U any](n int, items iter.Seq[T], f func(T) U) iter.Seq[U] {
	return func(yield func(U) bool) {
		var begun []chan U
		defer func() {
			for _, result := range begun {
				<-result
			}
		}()
		yieldFirst := func() bool {
			first := <-begun[0]
			begun = begun[1:]
			return yield(first)
		}
		for item := range items {
			result := make(chan U, 1)
			go func() { result <- f(item) }()
			if begun = append(begun, result); len(begun) == n && !yieldFirst() {
				return
			}
		}
		for len(begun) > 0 && yieldFirst() {
		}
	}
}
