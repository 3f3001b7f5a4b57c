package shell

import (
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// BatchScript is the name of Slurm's copy of a batch script.
const BatchScript = "slurm_script"

// ReadArguments splits the arguments of a shell into its options and what it runs. That is
// the name of a file or, if inline, the commands themselves. It is "" for standard input.
func ReadArguments(args []string) (options []string, operand string, inline bool) {
	fromInput := false
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			inline, fromInput = inline || strings.Contains(arg, "c"), fromInput || strings.Contains(arg, "s")
			if strings.HasSuffix(strings.ToLower(arg), "o") {
				i++ // the option's name
			}
		case fromInput && !inline, arg == archive.LeftOut:
			return nil, "", false
		default:
			return args[1:i], arg, inline
		}
	}
	return nil, "", false
}

var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Quote quotes words so that a shell would read them back.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord().MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
