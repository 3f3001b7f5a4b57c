package joblog

import "slices"

// LastLine returns the last line that the job's programs printed, whatever it says, or nil.
func (l *Log) LastLine() []Event {
	for _, r := range slices.Backward(l.remarks()) {
		if r.tone() != aside {
			return []Event{r.Event}
		}
	}
	return nil
}
