package secret

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// rating is how surely a name says that its value is a secret.
type rating uint8

const (
	unrelated  rating = iota
	incidental        // SORT_KEY and SEARCH_KEY hold a secret only if their value is random
	related           // it says something about a secret, as TOKEN_URL does
	doubtful          // MY_KEY may be a secret or a column
	certain
)

func wordSet(list string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(list) {
			set[word] = true
		}
		return set
	})
}

// The tables that rate a name. A name is split into words, in upper case.
var (
	// Every name that is not unrelated holds one of the stems.
	stems = strings.Fields("PASS PWD PWORD PSW _PW -PW .PW DPW TPW BPW NPW RPW PAT PSK SECRET CRED JWT COOKIE TOKEN KEY AUTH PRIVATE BEARER WEBHOOK SESSIONID")

	certainWithin  = strings.Fields("PASSWORD PASSWD PASSWRD PASSPHRASE PASSCODE SECRET CREDENTIAL JWT COOKIE APIKEY ACCESSKEY AUTHORIZATION")
	doubtfulWithin = strings.Fields("TOKEN KEY AUTH PRIVATE WEBHOOK SESSIONID")
	// Abbreviations are certain only as a name's last word.
	abbreviations = wordSet("PASS PWD PWORD PSW PSWD PW BINDPW ROOTPW DBPW ADMINPW USERPW PASSIN PASSOUT PAT PSK CRED CREDS")
	// Lookalikes hold a stem by chance.
	lookalikes = wordSet(`TOKENIZE TOKENIZED TOKENIZER TOKENIZERS TOKENIZATION AUTHOR AUTHORS AUTHORITY XAUTHORITY
		KEYBOARD KEYMAP KEYWORD KEYWORDS KEYVAL KEYFRAME KEYPOINT KEYPOINTS MONKEY HOTKEY SECRETARY
		BYPASS COMPASS LOWPASS HIGHPASS BANDPASS MULTIPASS OLDPWD`)
	// These words before KEY make it certain.
	keyKinds = wordSet(`API ACCESS PRIVATE LICENSE LICENCE ENCRYPTION SIGNING MASTER AUTH APP APPLICATION CLIENT ACCOUNT
		SESSION SSH DEPLOY SUBSCRIPTION SERVICE ADMIN SHARED HMAC AES`)
	// These words before KEY, TOKEN or an abbreviation give it its everyday meaning.
	ordinaryBefore = wordSet(`SORT PRIMARY FOREIGN PARTITION CACHE INDEX GROUP JOIN LOOKUP PUBLIC PUB RNG PRNG METRIC LABEL INPUT OUTPUT
		PAD EOS BOS UNK SEP CLS MASK START END STOP NEXT PER MAX MIN NUM N
		FIRST SECOND LAST SINGLE MULTI FORWARD BACKWARD LOW HIGH BAND RENDER FILE GREP SEARCH`)
	// A name that ends in one of these is about a secret, and does not hold it.
	attributes = wordSet(`FILE FILES FILENAME PATH DIR HOME URL URI ENDPOINT NAME TYPE MODE METHOD PROVIDER HELPER BACKEND SOCK SOCKET
		HOST PORT IP USER USERNAME LENGTH LEN SIZE COUNT LIMIT TIMEOUT TTL EXPIRY ENABLED REQUIRED PROMPT STDIN ENV VAR
		ERROR EXCEPTION WARNING PY C H CC CPP SH TXT JSON YAML`)
	// An option that starts with one of these takes no value.
	switches = wordSet("NO USE ASK WITH WITHOUT ENABLE DISABLE SKIP SHOW")
	// These name a secret only in a URL's query.
	parameters = wordSet("SIG SIGNATURE X-AMZ-SIGNATURE X-GOOG-SIGNATURE CODE")
)

// maxRatings bounds those that are remembered.
const maxRatings = 1 << 14

// names rates names, with the site's own patterns.
type names struct {
	patterns []string
	ratings  map[string]rating
}

func newNames(patterns []string) names {
	return names{patterns: lists.Map(patterns, foldName), ratings: map[string]rating{}}
}

// foldName also replaces slashes, at which path.Match would stop a star.
func foldName(name string) string { return strings.ReplaceAll(strings.ToUpper(name), "/", "\x00") }

// isListed reports whether the site has named a variable as secret.
func (n names) isListed(name string) bool {
	return slices.ContainsFunc(n.patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, foldName(name)) // the configuration has no bad pattern
		return matched
	})
}

func (n names) rate(name []byte) rating {
	if len(n.patterns) == 0 && allHints().index(name) < 0 {
		return unrelated
	}
	r, ok := n.ratings[string(name)]
	if ok {
		return r
	}
	// A pattern as wide as *KEY* is no reason to look for the value of SORT_KEY everywhere.
	if r = rateName(string(name)); n.isListed(string(name)) {
		if r = max(r, doubtful); !holdsAny(strings.ToUpper(string(name)), doubtfulWithin) {
			r = certain
		}
	}
	if len(n.ratings) < maxRatings {
		n.ratings[string(name)] = r
	}
	return r
}

func holdsAny(word string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(word, part) })
}

// rateName first takes each capital for the start of a word. If that finds nothing, it ignores
// letter case, for a name such as Db_PaSs.
func rateName(name string) rating {
	words := splitName(name)
	if r := rateWords(name, words); r != unrelated || slices.ContainsFunc(words, func(word string) bool { return ordinaryBefore()[word] || lookalikes()[word] }) {
		return r
	}
	return rateWords(name, splitName(strings.ToUpper(name)))
}

func rateWords(name string, words []string) (r rating) {
	for i, word := range words {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		r = max(r, rateWord(before, word, i == len(words)-1))
	}
	isOption := strings.HasPrefix(name, "-")
	switch {
	case r <= incidental:
	case slices.Contains(words, "WEBHOOK") && (words[len(words)-1] == "URL" || words[len(words)-1] == "WEBHOOK"):
		return certain // whoever has the address can post
	case attributes()[words[len(words)-1]]:
		return related
	case words[len(words)-1] == "ID", isOption && switches()[words[0]]:
		return doubtful
	case len(words) == 1 && !isOption && name != words[0] && (words[0] == "TOKEN" || words[0] == "PAT"):
		return doubtful // in a program, these are a parser's token and a pattern
	}
	return r
}

func rateWord(before, word string, isLast bool) rating {
	abbreviated := abbreviations()[word] || strings.HasSuffix(word, "PASS") || strings.HasSuffix(word, "PWD")
	switch {
	case lookalikes()[word]:
		return unrelated
	case holdsAny(word, certainWithin):
		return certain
	case ordinaryBefore()[before] && (abbreviated || word == "KEY" || word == "KEYS" || word == "TOKEN" || word == "TOKENS"):
		return incidental
	case strings.HasSuffix(word, "TOKEN"), keyKinds()[before] && (word == "KEY" || word == "KEYS" || word == "TOKENS"), abbreviated && isLast:
		return certain
	case word == "TOKENS":
		return incidental
	case abbreviated, word == "BEARER", holdsAny(word, doubtfulWithin):
		return doubtful
	}
	return unrelated
}

// splitName returns DB and PASS for "DB_PASS2", "db.pass" and "dbPass".
func splitName(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		inWord := i < len(name) && isLetter(name[i])
		if inWord && (i == 0 || !isUpper(name[i]) || !isLower(name[i-1])) {
			continue
		}
		if i > start {
			words = append(words, strings.ToUpper(name[start:i]))
		}
		if start = i; !inWord {
			start++
		}
	}
	return words
}
