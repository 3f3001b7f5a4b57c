package torch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/torch/pickle"
)

// DefaultGroup is the name of the process group that has every rank.
const DefaultGroup = "0"

// Gloo is the backend for CPUs.
const Gloo = "gloo"

// A full ring of 2,000 collectives takes about a megabyte.
const (
	maxDump    = 32 << 20
	maxGroups  = 64
	maxFrames  = 64
	maxText    = 512
	maxEntries = 1 << 17
)

// IsDump reports whether a file that begins with these bytes may be a dump: a pickle of a dictionary.
func IsDump(head []byte) bool {
	return len(head) > 2 && head[0] == 0x80 && (head[1] == 2 && head[2] == '}' || head[1] >= 3 && head[1] <= 5 && (head[2] == '}' || head[2] == 0x95))
}

// ReadDump sums up a dump of the flight recorder. It leaves out a group in which the rank's progress is not certain.
func ReadDump(r io.Reader) (groups []archive.ProcessGroup, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDump+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxDump {
		return nil, fmt.Errorf("it is larger than %d MiB", maxDump>>20)
	}
	value, err := pickle.Load(data)
	if err != nil {
		return nil, err
	}
	dump := dict(value)
	if text(dump["version"]) == "" || dump["entries"] == nil && dump["pg_config"] == nil {
		return nil, errors.New("it is not a dump of PyTorch's flight recorder")
	}
	entries, config := lists.Map(list(dump["entries"]), dict), dict(dump["pg_config"])
	if len(entries) > maxEntries {
		return nil, fmt.Errorf("it has more than %d entries", maxEntries)
	}
	// The ring forgets its oldest entries, and a dump may be asked to hold only the pending ones.
	whole := len(entries) > 0 && entries[len(entries)-1]["record_id"] == int64(len(entries)-1)
	byName := map[string][]pickle.Dict{}
	for _, e := range entries {
		if name := item(e["process_group"], 0); name != "" && e["is_p2p"] != true {
			byName[name] = append(byName[name], e)
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(byName)), maps.Keys(config))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		g := archive.ProcessGroup{Name: name, Description: text(dict(config[name])["desc"])}
		known := readProgress(&g, byName[name], whole)
		if status := dict(dump["pg_status"]); !known && len(entries) == 0 && len(config) == 1 && len(status) == 1 {
			// Its keys are a rank's own numbers for the groups, so only a lone one can be matched.
			for _, s := range status {
				g.Enqueued, known = max(number(dict(s)["last_enqueued_collective"]), 0), true
				g.Completed = max(number(dict(s)["last_completed_collective"]), 0)
			}
		}
		if known && name != "" {
			g.Members = readMembers(dict(config[name])["ranks"])
			if groups = append(groups, g); len(groups) > maxGroups {
				return nil, fmt.Errorf("it has more than %d process groups", maxGroups)
			}
		}
	}
	return groups, nil
}

// readProgress reads a group's collectives, oldest first, and reports whether they tell how far the rank had come.
func readProgress(g *archive.ProcessGroup, entries []pickle.Dict, whole bool) bool {
	if len(entries) == 0 {
		return whole
	}
	sequences := lists.Map(entries, func(e pickle.Dict) int64 { return cmp.Or(number(e["collective_seq_id"]), number(e["seq_id"])) })
	// gloo spends a number on each send and receive, and records neither, so its members' numbers drift apart.
	if g.Backend, _, _ = strings.Cut(text(entries[0]["profiling_name"]), ":"); g.Backend == Gloo {
		if !whole && sequences[len(entries)-1]-sequences[0] != int64(len(entries)-1) {
			return false
		}
		for i := 0; whole && i < len(entries); i++ {
			sequences[i] = int64(i + 1)
		}
	}
	g.Enqueued = sequences[len(entries)-1]
	// NCCL retires an entry late, and gloo gives none a state. What a batch holds is never retired, but the batch is.
	at := len(entries) - 1
	pending := func(i int) bool {
		return text(entries[i]["state"]) != "completed" && entries[i]["retired"] != true && (i == len(entries)-1 || sequences[i+1] != sequences[i])
	}
	g.Completed = g.Enqueued
	for i := range entries {
		if pending(i) {
			at, g.Completed = i, sequences[i]-1
			break
		}
	}
	g.Description, g.Collective = cmp.Or(g.Description, item(entries[at]["process_group"], 1)), readEntry(entries[at], sequences[at])
	return g.Enqueued > 0
}

func readEntry(e pickle.Dict, sequence int64) *archive.FlightEntry {
	entry := &archive.FlightEntry{Sequence: sequence, Name: CallName(text(e["profiling_name"]))}
	if created := number(e["time_created_ns"]); created > 0 {
		entry.Time = time.Unix(0, created).UTC()
	}
	// Only the number of elements matters to a collective, and not their shape.
	if sizes := list(e["input_sizes"]); len(sizes) == 1 {
		count := int64(1)
		for _, size := range list(sizes[0]) {
			count *= number(size)
		}
		entry.Input = strings.TrimSpace(fmt.Sprint(count, " ", item(e["input_dtypes"], 0)))
	}
	frames := list(e["frames"])
	for _, f := range lists.Map(frames[:min(len(frames), 16*maxFrames)], dict) {
		// TORCH_FR_CPP_STACK adds native frames.
		if file := text(f["filename"]); strings.HasSuffix(file, ".py") && len(entry.Frames) < maxFrames {
			entry.Frames = append(entry.Frames, archive.Frame{Module: archive.None, Function: text(f["name"]), File: file, Line: int(number(f["line"])), Python: true})
		}
	}
	return entry
}

// readMembers reads "[0, 1, 2]".
func readMembers(value any) (runs []archive.Run) {
	const maxRuns, maxLength = 1 << 10, 2 << 20
	all, _ := value.(string)
	if len(all) > maxLength {
		return nil
	}
	for word := range strings.SplitSeq(strings.Trim(all, "[]"), ",") {
		n, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || n < 0 || len(runs) > maxRuns {
			return nil
		}
		if len(runs) > 0 {
			if last := &runs[len(runs)-1]; last.Count == 1 || n == last.First+last.Count*last.Stride {
				last.Stride, last.Count = (n-last.First)/last.Count, last.Count+1
				continue
			}
		}
		runs = append(runs, archive.Run{First: n, Count: 1, Stride: 1})
	}
	return runs
}

// These give the zero value for one of another type.

func dict(v any) pickle.Dict { d, _ := v.(pickle.Dict); return d }
func number(v any) int64     { n, _ := v.(int64); return n }

func list(v any) []any {
	if l, ok := v.(*pickle.List); ok {
		return l.Items
	}
	return nil
}

// text leaves out what is too long for a name or a path. Cut short, it might hold part of a secret.
func text(v any) string {
	if s, _ := v.(string); len(s) <= maxText {
		return strings.ToValidUTF8(s, "")
	}
	return ""
}

func item(v any, i int) string {
	if items := list(v); i < len(items) {
		return text(items[i])
	}
	return ""
}
