package secret_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/secret"
)

func scrub(text string) string {
	s := secret.NewSet(nil)
	s.Learn([]byte(text))
	return s.ScrubString(text, secret.Cut{})
}

// In each form, @ is the secret.
var forms = []string{
	"API_TOKEN=@", "export MYSQL_PWD=@", "DB_PASS=@ ./app", "GITHUB_PAT='@'", `db_pass="@"`, "Db_PaSs=@", "PGPASSWORD=@ psql", "SSHPASS=@",
	"dbPassword=@", "MY_KEY=@", "AWS_SECRET_ACCESS_KEY=@", "OS_AUTH=@", "REDIS_PW=@", "DB_PASS2=@", "declare -x HF_TOKEN=\"@\"",
	"+ API_TOKEN=@", "++ export 'DB_PASS=@'", "+ X_SECRET=$'@'", "setenv DB_PASS @", "set -gx DB_PASS @", ": ${DB_PASS:-@}", "A_TOKEN=${A_TOKEN:=@}",
	"#SBATCH --export=ALL,API_KEY=@,N=4", "srun --export=A_TOKEN=@,ALL ./app", "env DB_PASS=@ ./app", "mpirun -x API_KEY=@ ./app",
	"mpiexec -genv SOME_API_KEY @ ./app", "mpiexec -n 2 -env DB_PASS '@' ./app", "app --password=@ -v", "app --api-key @ -v", "app -token @",
	"app --db.password \\\n  @", "app --hf_token \"@\"", "java -Ddb.password=@", "Command '['app', '--api-key', '@']' returned 1",
	"password: @", "  - api_key: \"@\"", `{"access_token":"@","n":1}`, `{'password': '@'}`, `"{\"secret\": \"@\"}"`, "0: client_secret: @",
	"aws_secret_access_key = @", `os.environ["HF_TOKEN"] = "@"`, `login(token="@", n=1)`, "connect(password=@, n=1)", `token <- "@"`, "<password>@</password>",
	"Server=db;Uid=me;Pwd=@;Encrypt=yes", "host=db password=@ dbname=x",
	`curl -H "Authorization: Bearer @" x`, "Authorization: token @", "> authorization: Basic @", "curl -H 'X-Api-Key: @'", "PRIVATE-TOKEN:@", "Cookie: a=1; id=@",
	"curl -s -u me:@ x", "mysql -u me -p@ db", "sshpass -p @ ssh -p 2222 host", "docker login -u me -p @", "wandb login @",
	"https://me:@\x01host/x", "postgres://:@\x01db:5432/x", "https://h/x?token=@&n=1", "https://h/x?n=1&key=@#top", "url: /x?sv=1&sig=@ (failed)",
	"https://h/x?X-Amz-Signature=@", "RuntimeError: the token @ was refused", "ValueError: bad API key '@'", "your password is @.", "PermissionError: token=@ has expired",
	"export DB_PASS=@\r", "password: @\r", "app --password \\\r\n  @\r", "Authorization: Bearer @\r", "\x1b[1mDB_PASS\x1b[0m=\x1b[32m@\x1b[0m",
	`curl -H Authorization:Bearer\ @`, "Authorization: SSWS  @", "curl --user=me:@ x", "curl -su me:@ x", "machine h login me password @",
	"LDAP_BINDPW=@", "ORACLE_PSWD=@", "API_TOKENS=@", "DB_PASS+=@", "DB_PASS[0]=@", "+ API_KEYS=('@')", "DB_PASS=${1:-@}", `DB_PASS="${DB_PASS-@}"`,
	"$ENV{DB_PASS} = '@';", `password: str = "@"`, `password = """@"""`, "os.environ.setdefault('HF_TOKEN', '@')", "local token=@", "app --wandb-key @",
	"https://h/x?a=1&amp;token=@", `"https:\/\/me:@` + "\x01h\"", "Incorrect API key provided: @.",
}

func TestEachFormIsHiddenAndLearned(t *testing.T) {
	for _, value := range []string{"Zq81xW0pLk3mB7vT", "3f9a1c7e5b2d48a6c0e1", "tide-mill-2024-horse", "/Kx9+aB3dE/fG5hJ7kL1mN2p"} {
		for _, form := range forms {
			if strings.Contains(value, "/") && strings.Contains(form, "\x01") {
				continue
			}
			fill := func(v string) string {
				return strings.NewReplacer("@", v, "\x01", "@").Replace("first @\n" + form + "\nlast: @.\n")
			}
			if got, want := scrub(fill(value)), fill("<redacted>"); got != want && (!strings.HasPrefix(form, "Cookie") || strings.Contains(got, value)) {
				t.Errorf("%s became\n%s", form, got)
			} else if again := scrub(got); again != got {
				t.Errorf("scrubbed twice, %q became %q", got, again)
			}
		}
	}
}

func TestAwkwardValues(t *testing.T) {
	const pem = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
	for text, want := range map[string]string{
		"DB_PASS=hunter2\nsaid hunter2":                                    "DB_PASS=@\nsaid @",
		"MYSQL_PWD=swordfish\nswordfish, swordfishes":                      "MYSQL_PWD=@\n@, swordfishes",
		`+ DB_PASS=$'swordfish\r'` + "\nswordfish\r":                       "+ DB_PASS=$'@'\n@\r",
		"SEARCH_KEY=Zq81xW0pLk3mB7vT\nZq81xW0pLk3mB7vT":                    "SEARCH_KEY=@\n@",
		"ALERT_WEBHOOK_URL=https://h/Zq81xW0pLk3mB7vT":                     "ALERT_WEBHOOK_URL=@",
		"openssl rsa -passin pass:correct-horse\ncorrect-horse":            "openssl rsa -passin @\n@",
		"DB_PASS=abc\nabc":                                                 "DB_PASS=@\nabc",
		"--password=postgres\npostgres is down":                            "--password=@\npostgres is down",
		"DB_PASS=83920174\n83920174 1839201745":                            "DB_PASS=@\n@ 1839201745",
		"+ export 'DB_PASS=red fox; blue'\nred fox; blue":                  "+ export 'DB_PASS=@'\n@",
		`DB_PASS='it'\''s mine'` + "\nit's mine":                           "DB_PASS='@'\n@",
		`{"password": "a\"b\\cdef"}` + "\n" + `a"b\cdef`:                   "{\"password\": \"@\"}\n@",
		"DB_PASS='$ecret$1x'\n$ecret$1x":                                   "DB_PASS='@'\n@",
		"password: red fox 7 # mine\nred fox 7":                            "password: @ # mine\n@",
		"s3://me:p%40ss%2Fw0rd@h\np@ss/w0rd":                               "s3://me:@@h\n@",
		"DB_PASS=p@ss/w0rd\nx?p=p%40ss%2Fw0rd":                             "DB_PASS=@\nx?p=@",
		"ftp://me:p@ss1x@h/x":                                              "ftp://me:@@h/x",
		"ftp://me:ab/cd12@h/x":                                             "ftp://me:@@h/x",
		"https://Zq81xW0pLk3mB7vTa9@github.com/x":                          "https://@@github.com/x",
		"Authorization: Basic bWU6aHVudGVyMg==\nhunter2":                   "Authorization: Basic @\n@",
		"A_TOKEN=Zq81xW0pLk3mB7vTa9c4\nwrapped Zq81xW0pLk\n3mB7vTa9c4":     "A_TOKEN=@\nwrapped @\n@",
		"KeyError: 'ghp_" + strings.Repeat("aB3", 12) + "'":                "KeyError: '@'",
		"\x1b[31mhf_" + strings.Repeat("aBc", 11) + "\x1b[0m":              "\x1b[31m@\x1b[0m",
		"id AKIAIOSFODNN7EXAMPLE, sk-proj-" + strings.Repeat("x9Y", 9):     "id @, @",
		"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl.":               "@.",
		"-----BEGIN PRIVATE KEY-----\n" + pem + "\nAb==\n-----END P":       "-----BEGIN PRIVATE KEY-----\n@\n@\n-----END P",
		"-----BEGIN RSA PRIVATE KEY-----\n" + pem + "\nSegmentation fault": "-----BEGIN RSA PRIVATE KEY-----\n@\nSegmentation fault",
	} {
		if got := strings.ReplaceAll(scrub(text), "<redacted>", "@"); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

const ordinary = `SORT_KEY=1 SORT_KEY=timestamp PWD=/home/ada/run OLDPWD=/home USE_AUTH=true MAX_TOKENS=4096 NUM_PASS=3 PASS=2
TOKENIZER=meta-llama/Llama-2-7b-hf GIT_AUTHOR_NAME=Ada SSH_AUTH_SOCK=/tmp/ssh-Xa9Bc3/agent.12 KEY_FILE=id_ed25519
GOOGLE_APPLICATION_CREDENTIALS=/home/ada/key-3f9a2b7c.json TOKEN_URL=https://login.example.org/oauth2 forward_pass=0.12
export API_TOKEN=$(cat ~/.token) DB_PASS="$1" B_TOKEN=${OTHER} C_TOKEN=$OTHER_2 D_TOKEN= ./app
curl -H "Authorization: Bearer $API_TOKEN" -u "$USER:$DB_PASS" "https://me:${DB_PASS}@host:8443/x?token=$API_TOKEN&code=404"
usage: app [--api-key API_KEY] [--password PASSWORD] --no-password host --password-file secrets.txt --key name --token --verbose
app: option --password requires an argument
KeyError: 'learning_rate'
KeyError: 'layer1.0.conv1.weight'
SyntaxError: unexpected token: identifier
bash: syntax error near unexpected token newline
cat: /etc/passwd: Permission denied
Password: Permission denied
FATAL: password authentication failed for user "ada"
Checking credentials: succeeded
PASS: test_exchange2d
  File "/opt/lib/token.py", line 12, in get_token
    login(token=hf_token, password=args.password)
    api_key = os.environ["API_KEY"]
    password = getpass()
    print("Password:", x, "token=" + token)
    pad_token="<|endoftext|>", key=lambda x: x
#3  0x00007f3a12c4 in auth::check_token(Token const&) at secret.c:118
MPI_Comm_split(comm=0x84000002, color=0, key=3, keyval=0xa4400000) failed
docker://ubuntu:22.04@sha256:3f9a1c7e5b2d48a6 ssh://git@host:22/x http://[::1]:80/a@b mysql -p -P 3306
task-runner-for-all-of-the-things-2024 hf_hub_download_with_many_retries disk-usage-report-2024-01-02-final
DB_PASS=${1:-$OTHER} A_TOKEN=${A_TOKEN:?not set} os.getenv("HF_TOKEN", "") os.getenv("API_KEY", None) tokens=1200 NPW=4096
sort --key=2,2 --key precipitation --auth kerberos https://ada.lovelace@example.org@host/x
pass 1 of 3, time per token 0.25 s, 1200 tokens/s
`

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	got := strings.Split(scrub(ordinary), "\n")
	for i, want := range strings.Split(ordinary, "\n") {
		if got[i] != want {
			t.Errorf("%s\nbecame\n%s", want, got[i])
		}
	}
}

func TestValueIsFoundAsOthersQuoteIt(t *testing.T) {
	s := secret.NewSet(nil)
	s.LearnEnvironment([]string{`DB_PASS=it's "my\own`})
	for _, spelled := range []string{`it'\''s "my\own`, `it's \"my\\own`, `it\'s "my\\own`} {
		if got := s.ScrubString("+ app '"+spelled+"'", secret.Cut{}); got != "+ app '<redacted>'" {
			t.Errorf("got %s", got)
		}
	}
}

func TestValueWithARowOfZerosSparesAddresses(t *testing.T) {
	const address = "at 0x0000000000000000000000001"
	if got := scrub("A_TOKEN=tok0000000000000001\n" + address); !strings.HasSuffix(got, address) {
		t.Errorf("got %q", got)
	}
}

func TestSecretAcrossACut(t *testing.T) {
	const value = "correct-horse-battery-staple"
	s := secret.NewSet(nil)
	s.LearnEnvironment([]string{"DB_PASS=" + value})
	for n := 3; n <= len(value)-3; n++ {
		head, tail := s.ScrubString("a "+value[:n], secret.Cut{End: true}), s.ScrubString(value[n:]+" b", secret.Cut{Start: true})
		if head != "a <redacted>" || tail != "<redacted> b" {
			t.Errorf("cut after %d bytes: %q and %q", n, head, tail)
		}
	}
}

func TestLearnerMissesNothingBetweenWrites(t *testing.T) {
	for name, separator := range map[string]string{"lines": "\n", "one line": " "} {
		var text, values bytes.Buffer
		for i := range 4000 {
			value := fmt.Sprintf("%x", uint64(i+1)*0x9e3779b97f4a7c15)
			fmt.Fprintf(&text, "%s A_TOKEN=%s%s", strings.Repeat(".", 200), value, separator)
			fmt.Fprintln(&values, value)
		}
		s := secret.NewSet(nil)
		learner := s.NewLearner()
		for text.Len() > 0 {
			_, _ = learner.Write(text.Next(4099))
		}
		learner.Close()
		if left := strings.ReplaceAll(s.ScrubString(values.String(), secret.Cut{}), "<redacted>\n", ""); left != "" {
			t.Errorf("%s: it missed %q", name, left)
		}
	}
}

func FuzzScrub(f *testing.F) {
	for _, form := range forms {
		f.Add([]byte(strings.NewReplacer("@", "Zq81xW0pLk3mB7vT", "\x01", "@").Replace(form)))
	}
	f.Add([]byte(ordinary))
	f.Add([]byte("\x00app\x00--password\x00x\x00-----BEGIN PRIVATE KEY-----\nAb==\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, before := secret.NewSet(nil), bytes.Clone(text)
		s.Learn(text)
		clean := s.Scrub(text, secret.Cut{Start: true, End: true})
		for _, separator := range [][]byte{{'\n'}, {0}} {
			if bytes.Count(clean, separator) != bytes.Count(text, separator) || !bytes.Equal(text, before) {
				t.Errorf("%q became %q", before, clean)
			}
		}
		if memory, err := s.ScrubSlimCore(bytes.NewReader(text), int64(len(text))); err != nil || len(memory) != len(text) {
			t.Errorf("as memory, %q became %q (%v)", text, memory, err)
		}
	})
}

func BenchmarkScrub(b *testing.B) {
	for name, unit := range map[string]string{
		"output":   "step 1200: residual 1.25e-07, dt 0.004, 12.5 seconds, writing /scratch/run/out.nc\n",
		"mentions": ordinary,
		"hostile":  "a_key=/",
	} {
		b.Run(name, func(b *testing.B) {
			text, s := bytes.Repeat([]byte(unit), 1<<20/len(unit)), secret.NewSet(nil)
			s.LearnEnvironment([]string{"A_TOKEN=Zq81xW0pLk3mB7vT"})
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				s.Learn(text)
				s.Scrub(text, secret.Cut{})
			}
		})
	}
}
