// Package phrase writes lists of numbers and names for a sentence. It keeps them
// short, however large the job.
package phrase

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Ranges writes sorted numbers as "0-36,38", and at most that many ranges of them.
func Ranges(numbers []int, most int) string {
	var ranges []string
	for i := 0; i < len(numbers); i++ {
		if len(ranges) == most {
			return strings.Join(ranges, ",") + ",..."
		}
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] <= numbers[i]+1 {
			i++
		}
		if ranges = append(ranges, strconv.Itoa(first)); numbers[i] > first {
			ranges[len(ranges)-1] += "-" + strconv.Itoa(numbers[i])
		}
	}
	return strings.Join(ranges, ",")
}

// FewOf lists the first few names and counts the rest.
func FewOf(names []string) string {
	const few = 3
	if len(names) > few+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// Shorten cuts a text to at most that many characters.
func Shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return text
}

// Duration writes a time as exactly as a reader needs it: "400ms", "12s" or "1h5m".
func Duration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return max(d.Round(100*time.Millisecond), 100*time.Millisecond).String()
	case d < 10*time.Minute:
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
