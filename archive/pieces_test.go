package archive

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

var everyModel = []model{
	{kindWords, predictor{width: 4}},
	{kindWords, predictor{width: 8}},
	{kindWords, predictor{4, 1, 3}},
	{kindWords, predictor{8, 1, maxLag}},
	{kindWords, predictor{4, 2, 1}},
	{kindWords, predictor{8, 2, 2}},
	{kind: kindIndexes},
}

func TestBadBlocksAreDamage(t *testing.T) {
	const size = groupSize
	zeros, indexes := make([]byte, size), model{kind: kindIndexes}.header(size)
	tokens := func(first ...byte) []byte {
		return slices.Concat(indexes, first, bytes.Repeat([]byte{tokenShort}, size/4-len(first)))
	}
	words := func(p predictor) []byte { return append(model{kindWords, p}.header(size), zeros...) }
	for _, good := range [][]byte{tokens(tokenShort, 0), words(predictor{8, 2, maxLag})} {
		if _, err := decodeBlock("pieces-zstd", appendRawFrame(nil, good), size); err != nil {
			t.Fatal(err)
		}
	}
	for name, pieces := range map[string][]byte{
		"too short":              append(model{}.header(size-1), zeros[1:]...),
		"too long":               slices.Concat(model{}.header(size+1), zeros, []byte{0}),
		"cut":                    append(model{}.header(size), zeros[1:]...),
		"with a rest":            append(tokens(), 0),
		"too many pieces":        slices.Concat(bytes.Repeat(model{}.header(0), maxPieces), model{}.header(size), zeros),
		"half a group":           bytes.Repeat(append(model{kindWords, predictor{width: 4}}.header(size/2), zeros[size/2:]...), 2),
		"an unknown kind":        append(model{kind: 3}.header(size), zeros...),
		"an unknown width":       words(predictor{width: 2}),
		"an unknown order":       words(predictor{8, 3, 1}),
		"no lag":                 words(predictor{8, 1, 0}),
		"too long a lag":         words(predictor{8, 1, maxLag + 1}),
		"an index from ahead":    tokens(tokenShort, 1),
		"an index from itself":   tokens(tokenAfter),
		"an index from before":   append(tokens(tokenShort, tokenBack), 1),
		"a missing distance":     tokens(tokenShort, tokenBack),
		"a missing difference":   append(tokens(tokenLong+1), 1),
		"far more than promised": make([]byte, 100<<10),
	} {
		if _, err := decodeBlock("pieces-zstd", appendRawFrame(nil, pieces), size); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := decodeBlock("later-zstd", zeros, size); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("an unknown encoding: got %v", err)
	}
}

// Were the buffer to grow by each frame, a block of tiny frames would take quadratic time.
func TestFramesCannotOutgrowTheirBlock(t *testing.T) {
	stored := bytes.Repeat(newBlockEncoder().thorough.EncodeAll(make([]byte, 2000), nil), 2000)
	for _, name := range []string{"zstd", "pieces-zstd", "delta8-zstd"} {
		allocations := testing.AllocsPerRun(3, func() {
			if _, err := decodeBlock(name, stored, pageSize); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s: got %v", name, err)
			}
		})
		if allocations > 100 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

// FuzzPieces takes its input both as hostile pieces, and as data that every model must give back.
func FuzzPieces(f *testing.F) {
	e := newBlockEncoder()
	var seed []byte
	for i := range uint32(1024) {
		seed = le.AppendUint32(seed, (i%37+i/50)<<(i%3*11))
	}
	f.Add(seed, uint16(0))
	for _, m := range everyModel {
		f.Add(append(m.header(len(seed)), slices.Concat(e.chooser.split(m, seed)...)...), uint16(len(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		if got := joinPieces(data, int(size)); got != nil && len(got) != int(size) {
			t.Errorf("%d bytes, want %d", len(got), size)
		}
		piece := data[:min(pieceSize, len(data)/groupSize*groupSize)]
		for _, m := range everyModel {
			if got, err := decodeBlock("pieces-zstd", e.appendNumbers(nil, m, piece), len(piece)); err != nil || !bytes.Equal(got, piece) {
				t.Errorf("%+v does not read back (%v)", m, err)
			}
		}
	})
}
