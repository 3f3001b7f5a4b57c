//go:build linux

package gather

import (
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/lazy"
)

var urlPassword = lazy.Regexp(`(://[^/:@\s]*:)[^/@\s]+@`)

// A secret this long is removed wherever it appears; a shorter one may be an
// ordinary word, and goes only where its name precedes it.
const distinctiveLength = 12

// redact hides the values of secret variables, also where they are repeated in
// other values or in arguments, as sbatch --export does, and passwords in URLs.
func redact(c config.Capture, args, environ []string) (cleanArgs, cleanEnviron []string) {
	var pairs []string
	for _, v := range environ {
		if name, value, _ := strings.Cut(v, "="); value != "" && c.IsSecret(name) {
			pairs = append(pairs, v, name+"="+archive.Redacted)
			if len(value) >= distinctiveLength && value[0] != '/' {
				pairs = append(pairs, value, archive.Redacted)
			}
		}
	}
	repeats := strings.NewReplacer(pairs...)
	clean := func(text string) string {
		if text = repeats.Replace(text); strings.Contains(text, "://") {
			return urlPassword().ReplaceAllString(text, "${1}"+archive.Redacted+"@")
		}
		return text
	}
	for _, arg := range args {
		cleanArgs = append(cleanArgs, clean(arg))
	}
	for _, v := range environ {
		name, value, _ := strings.Cut(v, "=")
		if value != "" && c.IsSecret(name) {
			value = archive.Redacted
		}
		cleanEnviron = append(cleanEnviron, name+"="+clean(value))
	}
	return cleanArgs, cleanEnviron
}
