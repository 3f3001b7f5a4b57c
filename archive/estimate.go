package archive

import (
	"math"
	"sync"

	"github.com/klauspost/compress/s2"
)

// withoutRepeats estimates how many bytes are left when repeats are replaced by references.
// It is quick on noise and on long repeats.
func withoutRepeats(data []byte) int {
	if n := s2.EstimateBlockSize(data); n > 0 {
		return n
	}
	return len(data)
}

// repeatedWords counts what is left of a piece when repeated 8-byte words are replaced by references.
// Unlike withoutRepeats, it finds single numbers that repeat amid noise. Of the references,
// recurring are those to a word other than zero.
func repeatedWords(piece []byte) (literalBytes, references, recurring int) {
	var seen [1 << 12]uint16 // the number of the last word with that hash
	back := 8
	for at := 8; at+8 <= len(piece); at += 8 {
		word := le.Uint64(piece[at : at+8])
		slot := &seen[word*0x9e3779b97f4a7c15>>52]
		last := 8 * int(*slot)
		*slot = uint16(at / 8)
		switch word {
		case le.Uint64(piece[at-back : at-back+8]): // the reference goes on
		case le.Uint64(piece[last : last+8]):
			back, references, recurring = at-last, references+1, recurring+int(bit(word != 0))
		default:
			literalBytes += 8
		}
	}
	return literalBytes, references, recurring
}

// entropy estimates the share that the best code for single bytes leaves of a sample of at most sampleSize.
func entropy(sample []byte) float64 {
	if len(sample) == 0 {
		return 0
	}
	var counts [4][256]uint16 // in one table, each byte of a run would wait for the one before
	rest := sample
	for ; len(rest) >= 4; rest = rest[4:] {
		counts[0][rest[0]]++
		counts[1][rest[1]]++
		counts[2][rest[2]]++
		counts[3][rest[3]]++
	}
	for _, b := range rest {
		counts[0][b]++
	}
	weights := countWeights()
	bits := weights[len(sample)]
	for b := range 256 {
		bits -= weights[counts[0][b]+counts[1][b]+counts[2][b]+counts[3][b]]
	}
	return float64(bits) / float64(8*len(sample)*weightUnit)
}

const weightUnit = 1 << 10

// countWeights has n·log₂n for each count n, less Miller's correction for the chance by
// which a small sample seems more orderly than it is.
var countWeights = sync.OnceValue(func() []int32 {
	weights := make([]int32, sampleSize+1)
	for n := 1; n < len(weights); n++ {
		weights[n] = int32(weightUnit * (float64(n)*math.Log2(float64(n)) - math.Log2E/2))
	}
	return weights
})
