package secret

import "bytes"

// program is a command that takes a secret after a word that does not say so.
type program struct {
	spaced []string // words that the secret follows
	joined string   // an option that it is written on to
	// withUser means that the secret comes as user:password.
	withUser bool
}

var programs = map[string]*program{
	"curl":       {spaced: []string{"-u", "-su", "-sSu", "-Lu", "-ku", "--user", "-U", "--proxy-user"}, joined: "-u", withUser: true},
	"mysql":      {joined: "-p"},
	"mysqldump":  {joined: "-p"},
	"mariadb":    {joined: "-p"},
	"sshpass":    {spaced: []string{"-p"}, joined: "-p"},
	"redis-cli":  {spaced: []string{"-a"}},
	"mongosh":    {spaced: []string{"-p"}},
	"login":      {spaced: []string{"-p"}}, // of docker, podman, apptainer and others
	"twine":      {spaced: []string{"-p"}},
	"ldapsearch": {spaced: []string{"-w"}},
	"machine":    {spaced: []string{"password"}}, // a line of .netrc
	"wandb":      {spaced: []string{"login", "--relogin"}},
}

// programOption finds the secret that a word introduces for the line's program, and returns its end or 0.
func (s *scanner) programOption(word span) int {
	name, p := s.bytes(word), s.program
	at := 0
	if p != nil {
		for _, option := range p.spaced {
			if string(name) == option && s.at(word.end) == '=' {
				at = word.end + 1
			} else if string(name) == option {
				at = s.nextWord(word.end)
			}
		}
		if p.joined != "" && at == 0 && bytes.HasPrefix(name, []byte(p.joined)) {
			at = word.start + len(p.joined)
		}
	}
	if at == 0 || s.at(at) == '-' {
		if named := programs[string(name)]; named != nil && at == 0 && (p != programs["machine"] || string(name) != "login") {
			s.program = named
		}
		return 0
	}
	v := s.valueAt(at, s.wholeArgument(at), false)
	if p.withUser {
		_, password, _ := bytes.Cut(s.bytes(v.span), []byte(":"))
		v.start = v.end - len(password)
	} else {
		s.program = nil // a later -p is another program's, as in sshpass -p X ssh -p 22
	}
	return s.accept(v, certain)
}
