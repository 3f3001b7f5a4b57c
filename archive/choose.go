package archive

import (
	"math"
	"math/bits"
)

const (
	sampleParts = 4
	samplePart  = 2 << 10 // long enough for a few lists of indexes
	sampleSize  = sampleParts * samplePart
	// noiseShare is the estimate above which nothing is tried.
	noiseShare = 0.995
)

// A choice is a model, and the share of a piece's size that it is expected to leave.
type choice struct {
	model
	share float64
	// recurring is the share of the piece's 8-byte words that begin a repeat, and are not zero.
	recurring float64
}

// chooser estimates from a sample what each model would make of a piece.
type chooser struct {
	splitter
	sample, filled [sampleSize]byte
}

// choose returns the best model for a piece. It keeps that of the piece before, if the same array seems to go on.
func (c *chooser) choose(piece []byte, last choice) choice {
	for i := range sampleParts {
		start := (2*i + 1) * (len(piece) - samplePart) / (2 * sampleParts) &^ 7
		copy(c.sample[i*samplePart:], piece[start:start+samplePart])
	}
	const sameArray, littleLeft = 0.03, 0.03
	if last.kind != kindBytes && math.Abs(c.share(last.model)-last.share) < sameArray {
		return last
	}
	best := c.asBytes(piece)
	if best.share > noiseShare || best.share < littleLeft {
		return best
	}
	for _, m := range []model{
		{kindWords, predictor{width: 8}},
		{kindWords, predictor{width: 4}},
		{kindWords, c.bestPredictor(8)},
		{kindWords, c.bestPredictor(4)},
		{kind: kindIndexes},
	} {
		if share := c.share(m); share < best.share {
			best.model, best.share = m, share
		}
	}
	return best
}

// asBytes estimates what zstd would leave of a piece. Its repeats lie further apart than a sample shows.
func (c *chooser) asBytes(piece []byte) choice {
	filled := c.filled[:0]
	for at := 0; at < sampleSize; at += 8 {
		if word := le.Uint64(c.sample[at:]); word != 0 { // zeros are repeats, and no literals
			filled = le.AppendUint64(filled, word)
		}
	}
	share := entropy(filled)
	if share > noiseShare && len(filled) == sampleSize {
		return choice{share: share}
	}
	const referenceBytes = 1.2 // fitted to real cores
	literalBytes, references, recurring := repeatedWords(piece)
	size := share*float64(literalBytes) + referenceBytes*float64(references)
	return choice{share: size / float64(len(piece)), recurring: 8 * float64(recurring) / float64(len(piece))}
}

func (c *chooser) share(m model) float64 {
	size := 0.0
	for _, stream := range c.split(m, c.sample[:]) {
		size += entropy(stream) * float64(len(stream))
	}
	return size / sampleSize
}

// bestPredictor returns the predictor whose errors in a part of the sample are the shortest.
func (c *chooser) bestPredictor(width int) (best predictor) {
	const words = samplePart / 8
	part, least := c.sample[samplePart:][:words*width], math.MaxInt
	try := func(p predictor) {
		p.subtract(c.errors[:], part)
		n := 0
		for at := 2 * maxLag * width; at < len(part); at += width {
			n += bits.Len64(le.Uint64(c.errors[at:]) & (math.MaxUint64 >> (64 - 8*width)))
		}
		if n < least-least/64 { // a smaller gain is chance
			best, least = p, n
		}
	}
	for lag := 1; lag <= maxLag; lag++ {
		try(predictor{width, 1, lag})
	}
	try(predictor{width, 2, best.lag})
	return best
}
