// Package lists has the operations on slices that the standard library lacks.
// Each keeps the order of its input and leaves the input as it was.
package lists

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A list may hold a million ranks. So the results are measured before they are made, since
// growing one by appending would leave four times its size as garbage.

// GroupBy returns the items that have the same key together, in the order first met.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	const likely = 256
	index, groupOf := make(map[K]int32, min(len(items), likely)), make([]int32, len(items))
	sizes := make([]int, 0, min(len(items), likely))
	var last K
	var group int32
	for i, item := range items {
		if k := key(item); i == 0 || k != last {
			var known bool
			if group, known = index[k]; !known {
				group = int32(len(sizes))
				index[k], sizes = group, append(sizes, 0)
			}
			last = k
		}
		groupOf[i] = group
		sizes[group]++
	}
	room := make([]T, len(items))
	groups = Map(sizes, func(size int) (empty []T) {
		empty, room = room[:0:size], room[size:]
		return empty
	})
	for i, item := range items {
		groups[groupOf[i]] = append(groups[groupOf[i]], item)
	}
	return groups
}

// Map returns what f makes of each item, or nil if there are none.
func Map[T, U any](items []T, f func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	all := make([]U, len(items))
	for i, item := range items {
		all[i] = f(item)
	}
	return all
}

// Where returns the items that match, or nil.
func Where[S ~[]T, T any](items S, match func(T) bool) S {
	matches, count := make([]uint64, len(items)/64+1), 0
	for i, item := range items {
		if match(item) {
			matches[i/64] |= 1 << (i % 64)
			count++
		}
	}
	if count == 0 {
		return nil
	}
	some := make(S, 0, count)
	for i := 0; len(some) < count; i++ {
		if matches[i/64]&(1<<(i%64)) != 0 {
			some = append(some, items[i])
		}
	}
	return some
}

// Count returns how many items match.
func Count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// InParallel calls f for each index below n, on every CPU. Each thread has a state of its own, which begins as zero.
func InParallel[State any](n int, f func(state *State, i int)) {
	var next atomic.Int64
	work := func() {
		state := new(State)
		for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
			f(state, i-1)
		}
	}
	var others sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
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
