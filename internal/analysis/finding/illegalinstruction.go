package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(70, "illegal-instruction", illegalInstruction) }

// extensions begin the names of the CPU flags that a compiler's -march turns on.
var extensions = []string{"avx", "amx", "fma", "bmi", "sse4", "sve", "sme", "asimd", "atomics", "bf16", "i8mm"}

func illegalInstruction(j *Job) *Finding {
	ranks := lists.Where(j.faulted(signals.ILL), func(r *launch.Rank) bool { return r.Fault().Code > 0 })
	if len(ranks) == 0 {
		return nil
	}
	r, module := ranks[0], "the program"
	if len(r.Stack.Frames) > 0 {
		module = cmp.Or(r.Stack.Frames[0].Module, module)
	}
	// An arm64 kernel gives this code only where the CPU has refused a pointer's signature.
	const illegalOperand = 2
	if r.Node.Node.Arch == "arm64" && r.Fault().Code == illegalOperand {
		return &Finding{
			Message:  sentence("%s used a signed pointer in %s that had been changed, most likely a return address", launch.Subject(ranks), module),
			Evidence: []string{fmt.Sprintf("%s raised SIGILL with the code of a failed pointer authentication", r.Host)},
			Advice:   "Look for a write past the end of a local array, in that function or one that it called. Building with -fsanitize=address finds it.",
		}
	}
	own := instructionSets(r.Node.Node.CPUFlags)
	f := &Finding{
		Message: sentence("%s met an instruction in %s that the CPU there (%s) does not run",
			launch.Subject(ranks), module, cmp.Or(r.Node.Node.CPU, "model unknown")),
		Evidence: []string{fmt.Sprintf("%s has: %s", r.Host, strings.Join(own, " "))},
		Advice: fmt.Sprintf("If %s was built with -march=native or -xHost on another machine, rebuild it for this CPU. "+
			"Compilers also put such an instruction where code must not be reached.", module),
	}
	seen := map[string]bool{}
	for _, n := range j.Nodes {
		if seen[n.Node.CPUFlags] {
			continue
		}
		seen[n.Node.CPUFlags] = true
		if more := slices.DeleteFunc(instructionSets(n.Node.CPUFlags), func(s string) bool { return slices.Contains(own, s) }); len(more) > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s (%s) also has: %s", n.Host, n.Node.CPU, strings.Join(more, " ")))
		}
	}
	return f
}

func instructionSets(flags string) []string {
	return slices.DeleteFunc(strings.Fields(flags), func(flag string) bool { return !hasPrefix(flag, extensions...) })
}
