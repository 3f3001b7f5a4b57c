package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/corepattern"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
)

// check applies the rule that a field's check tag names.
func check(rule, text string) error {
	switch rule {
	case "":
	case "path":
		if !path.IsAbs(text) {
			return fmt.Errorf("%s is not an absolute path; start it with / (~ and variables are not expanded)", show(text))
		}
	case "name":
		if !IsName(text) {
			return fmt.Errorf("%s is not a name; use only letters, digits and . _ + -", show(text))
		}
	case "glob":
		if _, err := path.Match(text, ""); err != nil {
			return fmt.Errorf(`%s is not a glob pattern; write it like "*TOKEN*", and close each [`, show(text))
		}
	case "file-glob":
		if strings.Contains(text, "/") {
			return fmt.Errorf(`%s names a directory; give a pattern for the file's name alone, like "rsl.error.*"`, show(text))
		}
		return check("glob", text)
	case "kind":
		return oneOf(text, append(kinds.Failures, kinds.Preemption)...)
	case "log-format":
		return oneOf(text, "text", "json")
	case "pattern":
		if text == "|" || text[0] == '@' || corepattern.KindOf(text) == corepattern.Jobcrash {
			return fmt.Errorf("%s is neither a file pattern nor a pipe to a handler other than jobcrash", show(text))
		}
	case "store":
		_, err := ParseLocation(text)
		return err
	case "endpoint":
		return checkEndpoint(text)
	case "encryption":
		return oneOf(text, "sse-s3", "sse-kms")
	case "gateway":
		if checkEndpoint(text) != nil || !strings.HasPrefix(strings.ToLower(text), "https://") {
			return errors.New(`the value is not an https URL of a host and port alone; write it like "https://jobcrash.example.org:7468"`)
		}
	case "address":
		colon := strings.LastIndexByte(text, ':')
		if _, err := strconv.ParseUint(text[colon+1:], 10, 16); err != nil || colon < 0 || strings.Contains(text, "/") {
			return fmt.Errorf(`%s is not an address; write it like ":7468" or "10.0.0.5:7468"`, show(text))
		}
	default:
		return fmt.Errorf("no rule named %q", rule)
	}
	return nil
}

func oneOf(text string, allowed ...string) error {
	if !slices.Contains(allowed, text) {
		return fmt.Errorf("%s is not one of %s", show(text), strings.Join(allowed, ", "))
	}
	return nil
}

// IsName reports whether s can stand between two slashes of a store key.
func IsName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-"
	return s != "." && s != ".." && s != "" && strings.Trim(s, allowed) == ""
}

func checkEndpoint(text string) error {
	scheme, host, _ := strings.Cut(strings.ToLower(text), "://")
	host = strings.TrimRight(host, "/")
	switch {
	case strings.Contains(text, "@"):
		// The value is not repeated, since it may hold a secret.
		return errors.New("the URL holds a user name; put the keys in s3.credentials_file")
	case scheme != "http" && scheme != "https", host == "", strings.ContainsAny(host, " \t"):
		return fmt.Errorf(`%s is not an http or https URL; write it like "https://s3.example.org"`, show(text))
	case strings.ContainsAny(host, "/?#"):
		return fmt.Errorf("%s has more than a host and port; the bucket and prefix go in store", show(text))
	}
	return nil
}
