package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Size is a number of bytes.
type Size int64

const sizePrefixes = "KMGTPE"

// String gives the size in the largest binary unit, to two decimals: "8 GiB".
func (s Size) String() string {
	value, unit := float64(s), "B"
	for i := 0; math.Abs(value) >= 1024; i++ {
		value, unit = value/1024, sizePrefixes[i:i+1]+"iB"
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) + " " + unit
}

// Set and Type make a Size a command-line flag.
func (s *Size) Set(text string) (err error) {
	*s, err = parseSize(text)
	return err
}

func (*Size) Type() string { return "size" }

func parseSize(value any) (Size, error) {
	switch value := value.(type) {
	case int64:
		if value >= 0 {
			return Size(value), nil
		}
	case string:
		value = strings.TrimSpace(value)
		unit := strings.TrimLeft(value, "0123456789.")
		number, err := strconv.ParseFloat(strings.TrimSuffix(value, unit), 64)
		scale, known := unitBytes(strings.ToUpper(strings.TrimSpace(unit)))
		// A fraction of a byte is a slip, such as a forgotten unit.
		whole := scale > 1 || !strings.Contains(value, ".")
		if err == nil && known && whole && number*scale < math.MaxInt64 {
			return Size(math.Round(number * scale)), nil
		}
	}
	return 0, fmt.Errorf(`%s is not a size; write a number of bytes, or a string such as "8 GiB" or "500 MB"`, show(value))
}

func unitBytes(unit string) (float64, bool) {
	if unit == "" || unit == "B" {
		return 1, true
	}
	power := float64(strings.IndexByte(sizePrefixes, unit[0]) + 1)
	switch unit[1:] {
	case "", "IB": // a bare letter is binary, as it is to Slurm
		return math.Pow(1024, power), power > 0
	case "B":
		return math.Pow(1000, power), power > 0
	}
	return 0, false
}

// Duration is a positive length of time. It converts to time.Duration.
type Duration time.Duration

const day = 24 * time.Hour

// String gives the duration as one would write it in the file: "30m".
func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Set and Type make a Duration a command-line flag.
func (d *Duration) Set(text string) (err error) {
	*d, err = parseDuration(text)
	return err
}

func (*Duration) Type() string { return "duration" }

func parseDuration(value any) (Duration, error) {
	text, _ := value.(string)
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	d, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		d = time.Duration(days) * day
	}
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`%s is not a positive duration; write a string with a unit, such as "90s", "2h" or "7d"`, show(value))
	}
	return Duration(d), nil
}
