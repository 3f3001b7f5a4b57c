package secret

import "bytes"

const (
	learnerBuffer = 256 << 10
	// learnerGrams bounds the memory that a stream of endless secrets can take.
	learnerGrams = 1 << 20
)

// Learner is a writer that adds the secrets in a text of any length to a set.
type Learner struct {
	set     *Set
	pending []byte
}

// NewLearner returns a writer that must be closed after the text's last byte.
func (s *Set) NewLearner() *Learner { return &Learner{set: s} }

// Write never fails.
func (l *Learner) Write(p []byte) (int, error) {
	if l.pending = append(l.pending, p...); len(l.pending) < learnerBuffer {
		return len(p), nil
	}
	done := bytes.LastIndexByte(l.pending, '\n') + 1
	if len(l.pending)-done > longestValue {
		// The end of a very long line is read twice, so that no value is cut from its name.
		l.learn(l.pending)
		done = len(l.pending) - longestValue
	} else {
		l.learn(l.pending[:done])
	}
	l.pending = l.pending[:copy(l.pending, l.pending[done:])]
	return len(p), nil
}

// Close reads the last line. It never fails.
func (l *Learner) Close() error {
	l.learn(l.pending)
	l.pending = nil
	return nil
}

func (l *Learner) learn(text []byte) {
	if len(l.set.grams.all) < learnerGrams {
		l.set.Learn(text)
	}
}
