package secret

import (
	"bytes"
	"slices"
	"strings"
)

// shape is the form in which a service issues its tokens.
type shape struct {
	prefix   string
	shortest int    // bytes after the prefix
	marks    string // that these may hold, beside letters and digits
}

var shapes = []shape{
	{"ghp_", 20, ""}, {"gho_", 20, ""}, {"ghu_", 20, ""}, {"ghs_", 20, ""}, {"ghr_", 20, ""}, {"github_pat_", 20, "_"}, // GitHub
	{"glpat-", 16, "_-"}, {"glrt-", 16, "_-"}, {"gldt-", 16, "_-"}, // GitLab
	{"hf_", 20, ""},                    // Hugging Face
	{"sk-", 20, "_-"},                  // OpenAI and others
	{"sk_live_", 16, ""},               // Stripe
	{"AKIA", 16, ""}, {"ASIA", 16, ""}, // AWS
	{"AIza", 30, "_-"}, {"ya29.", 20, "_-"}, // Google
	{"xoxb-", 16, "-"}, {"xoxp-", 16, "-"}, {"xoxa-", 16, "-"}, {"xapp-", 16, "-"}, {"hooks.slack.com/services/", 20, "/"}, // Slack
	{"npm_", 30, ""}, {"pypi-", 40, "_-"}, {"dckr_pat_", 20, "_-"}, {"nvapi-", 30, "_-"}, // registries
	{"hvs.", 20, "_-"},      // Vault
	{"wandb_v1_", 30, "_-"}, // Weights & Biases
	{"eyJ", 30, "_-."},      // a JSON Web Token
}

// shortestShape is the least that a word holds of a token.
const shortestShape = 15

// token finds a token of a known shape that starts in a word, and returns its end or 0.
func (s *scanner) token(word span) int {
	if word.end-word.start < shortestShape {
		return 0
	}
	for at := word.start; at < word.end; at++ {
		// An escape, such as \n, %3D or a colour's, may run into it.
		if at > word.start && isLetter(s.text[at-1]) && (at != word.start+1 || s.before(word.start) != '\\') && !isDigit(s.before(at-1)) {
			continue
		}
		i := slices.IndexFunc(shapes, func(h shape) bool { return s.text[at] == h.prefix[0] && s.has(at, h.prefix) })
		if i < 0 {
			continue
		}
		from := at + len(shapes[i].prefix)
		end := s.skip(from, func(c byte) bool { return isAlnum(c) || oneOf(shapes[i].marks)(c) })
		body := bytes.TrimRight(s.text[from:end], ".")
		if len(body) >= shapes[i].shortest && count(body, isDigit)+count(body, isUpper) > 0 && !s.has(word.start, "_Z") {
			if shapes[i].marks == "/" {
				at = from // the address before a webhook's key is the same for all
			}
			s.found(span{at, from + len(body)}, true)
			return from + len(body)
		}
		at = max(at, end-1)
	}
	return 0
}

// privateKey finds the body of a PEM block whose first word ends at from.
func (s *scanner) privateKey(from int) int {
	title := s.skip(from, func(c byte) bool { return isUpper(c) || c == ' ' })
	if !bytes.Contains(s.text[from:title], []byte("PRIVATE KEY")) || !s.has(title, "-----") {
		return 0
	}
	start := title + len("-----")
	end := start
	// A key that was cut short ends at the first line that is not base64.
	for at := start; at < len(s.text) && !s.has(at, "-----END"); {
		next := s.skip(at, func(c byte) bool { return isAlnum(c) || oneOf(`+/=\`)(c) })
		switch c := s.at(next); {
		case s.has(at, "Proc-Type:"), s.has(at, "DEK-Info:"):
			next = s.skip(at, isPrintableByte)
		case next-at < 40 && next > at && c != '\n' && c != '\r' && c != '-' && c != 0 && !s.has(next, " -----END"):
			next = len(s.text)
		case next > at:
			s.found(span{at, next}, true)
			end = next
		case c != '\n' && c != '\r' && c != ' ' && c != '\t':
			next = len(s.text)
		}
		at = max(next, at+1)
	}
	return end
}

// userinfo finds the password, or the token, before the host of a URL. from follows "://".
func (s *scanner) userinfo(from int) int {
	const longest = 512
	limit := min(len(s.text), from+longest)
	end := from
	for end < limit && s.text[end] > ' ' && !isQuote(s.text[end]) && !s.has(end, "://") {
		end++
	}
	url := s.text[from:end]
	authority, _, _ := bytes.Cut(url, []byte("/"))
	at := bytes.LastIndexByte(authority, '@')
	_, port, hasColon := bytes.Cut(authority, []byte(":"))
	if at < 0 && hasColon && !all(port, isDigit) && url[0] != '[' {
		at = bytes.IndexByte(url, '@') // the password has a slash
	}
	if at < 0 || s.has(from+at, "@sha256:") {
		return 0
	}
	user, password, _ := bytes.Cut(url[:at], []byte(":"))
	// No login name is this long, and a token may stand alone or in the name's place.
	const shortestToken = 20
	if name := string(user); isRandom(name) || len(name) >= shortestToken && !strings.ContainsAny(name, ".@%$") && !isReference(name) {
		s.found(span{from, from + len(user)}, true)
	}
	if value := string(password); !isHarmless(value, certain) && !isReference(value) {
		s.found(span{from + at - len(password), from + at}, true)
	}
	return from + at
}
