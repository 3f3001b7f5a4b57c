package archive

// A predictor guesses each word of an array from those before it, so that only its error need be stored.
// It subtracts floating-point numbers as integers, which loses nothing and is the same on every CPU.
type predictor struct {
	width int // of a word: 4 or 8 bytes
	order int // 0 guesses nothing, 1 the word lag places back, and 2 the next on a line through two such words
	lag   int // 3 suits an array of x, y and z
}

// maxLag is the most words in an element of an array.
const maxLag = 16

// zigzag moves a sign to the lowest bit, so that small differences have no high bytes.
func zigzag(d int64) uint64   { return uint64(d<<1 ^ d>>63) }
func unzigzag(z uint64) int64 { return int64(z>>1) ^ -int64(z&1) }

// forecast is a predictor at work. It keeps a line for each word of an element.
type forecast struct {
	lines  [maxLag]struct{ last, guess uint64 }
	sloped uint64 // a mask
	next   uint
}

func (p predictor) start() forecast { return forecast{sloped: -uint64(p.order / 2)} }

func (f *forecast) guess() uint64 { return f.lines[f.next%maxLag].guess }

func (f *forecast) learn(word uint64, lag int) {
	line := &f.lines[f.next%maxLag]
	line.last, line.guess = word, word+(word-line.last)&f.sloped
	if f.next++; f.next == uint(lag) {
		f.next = 0
	}
}

// subtract writes the errors of src's words to dst. The order is not 0.
func (p predictor) subtract(dst, src []byte) {
	f := p.start()
	if p.width == 4 {
		for at := 0; at+4 <= len(src); at += 4 {
			word := uint64(le.Uint32(src[at : at+4]))
			le.PutUint32(dst[at:at+4], uint32(zigzag(int64(int32(word-f.guess())))))
			f.learn(word, p.lag)
		}
		return
	}
	for at := 0; at+8 <= len(src); at += 8 {
		word := le.Uint64(src[at : at+8])
		le.PutUint64(dst[at:at+8], zigzag(int64(word-f.guess())))
		f.learn(word, p.lag)
	}
}

// restore turns errors back into words.
func (p predictor) restore(data []byte) {
	f := p.start()
	if p.width == 4 {
		for at := 0; at+4 <= len(data); at += 4 {
			word := f.guess() + uint64(unzigzag(uint64(le.Uint32(data[at:at+4]))))
			le.PutUint32(data[at:at+4], uint32(word))
			f.learn(word, p.lag)
		}
		return
	}
	for at := 0; at+8 <= len(data); at += 8 {
		word := f.guess() + uint64(unzigzag(le.Uint64(data[at:at+8])))
		le.PutUint64(data[at:at+8], word)
		f.learn(word, p.lag)
	}
}

// join turns the planes of errors back into words. What follows the last eight is as it was.
func (p predictor) join(dst, planes []byte) {
	if p.width == 4 {
		unshuffle4(dst, planes)
	} else {
		unshuffle8(dst, planes)
	}
	if p.order > 0 {
		p.restore(dst[:len(dst)-len(dst)%(8*p.width)])
	}
}
