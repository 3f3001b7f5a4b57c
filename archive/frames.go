package archive

import (
	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

// zstd's encoder spends most of its time looking for matches in noise, and the chance ones that it finds
// cost more than they save. So a stream without repeats is put into a frame (RFC 8878) here.
const (
	frameStart      = "\x28\xb5\x2f\xfd\x00\x38" // the magic number, no options, and a window of 128 KiB
	lastBlock       = 1
	compressedBlock = 2 << 1
	huffmanLiterals = 2 | 3<<2 // in four streams, with sizes of 18 bits
)

// frameEncoder turns streams of at most 128 KiB into zstd frames.
type frameEncoder struct {
	fast    *zstd.Encoder
	huffman huff0.Scratch
}

// append adds the shortest frame for a stream that it can find cheaply.
func (e *frameEncoder) append(dst, stream []byte) []byte {
	if len(stream) == 0 {
		return dst
	}
	// The search for repeats skips through noise. Of anything else, a sample must do.
	const sampleLength, noise = 4 << 10, 0.98
	sample := stream[max(0, len(stream)-sampleLength)/2:][:min(len(stream), sampleLength)]
	isNoise := entropy(sample[:len(sample)/2]) > noise
	if isNoise {
		sample = stream
	}
	coded, left := stream, withoutRepeats(sample)*len(stream)/len(sample)
	if !isNoise && left > len(stream)/8 { // a Huffman code needs a bit for each byte
		coded = e.huffmanCode(stream)
	}
	if left < len(stream) && left < len(coded)*3/2 { // zstd also codes what is left
		if frame := e.fast.EncodeAll(stream, dst); len(frame)-len(dst) < len(coded) {
			return frame
		}
	}
	if len(coded) == len(stream) {
		return appendRawFrame(dst, stream)
	}
	const literalsHeader, noSequences = 5, "\x00"
	dst = appendLittle(append(dst, frameStart...), 3, lastBlock|compressedBlock|uint64(literalsHeader+len(coded)+len(noSequences))<<3)
	dst = appendLittle(dst, literalsHeader, huffmanLiterals|uint64(len(stream))<<4|uint64(len(coded))<<22)
	return append(append(dst, coded...), noSequences...)
}

// huffmanCode returns a table and four coded streams, or else the stream itself.
func (e *frameEncoder) huffmanCode(stream []byte) []byte {
	const leastGain = 16
	e.huffman.Reuse = huff0.ReusePolicyNone
	if coded, _, err := huff0.Compress4X(stream, &e.huffman); err == nil && len(coded) < len(stream)-leastGain {
		return coded
	}
	return stream
}

func appendRawFrame(dst, stream []byte) []byte {
	return append(appendLittle(append(dst, frameStart...), 3, lastBlock|uint64(len(stream))<<3), stream...)
}

// appendLittle appends the n lowest bytes of a number.
func appendLittle(dst []byte, n int, number uint64) []byte {
	return le.AppendUint64(dst, number)[:len(dst)+n]
}
