package upload

import (
	"math/rand/v2"
	"time"
)

// When all nodes of a large job fail at once, this many of them begin to send in
// a second.
const (
	evidenceRate = 200
	bulkRate     = 20

	fewNodes     = 32
	longestDelay = 15 * time.Minute
)

// Delays returns how long one of a job's nodes waits before it sends its evidence,
// and its bulk. Nodes cannot agree on turns, so each draws its own.
func Delays(nodes int) (evidence, bulk time.Duration) {
	if nodes <= fewNodes {
		return 0, 0
	}
	draw := func(rate int) time.Duration {
		return rand.N(min(time.Duration(nodes)*time.Second/time.Duration(rate), longestDelay))
	}
	return draw(evidenceRate), draw(bulkRate)
}
