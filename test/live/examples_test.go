package live_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"os"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// runExample runs an installed example on a verdict whose text would mean something to a mail server or a chat.
func runExample(t *testing.T, name string, args ...string) lab.Output {
	return lab.Use(t).Exec(lab.Command{
		User: lab.User2, Args: append([]string{lab.Prefix + "/share/jobcrash/" + name}, args...),
		Env:   []string{"JOBCRASH_EVENT=stuck", "JOBCRASH_CLUSTER=lab", "JOBCRASH_JOB=47_1", "JOBCRASH_UID=1000", "JOBCRASH_USER=ada"},
		Stdin: `{"job": {"name": "tide\nBcc: eve@example.org"}, "verdict": {"summary": "ranks 1 and 3 wait ` + "`" + ` <!channel>\n.\n"}}`,
	})
}

func TestChatExample(t *testing.T) {
	var posted struct{ Text string }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hooks/secret" || json.NewDecoder(r.Body).Decode(&posted) != nil {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	post := func(path string) lab.Output {
		file := lab.Use(t).Dir(lab.Root) + "/webhook.url"
		if err := os.WriteFile(file, []byte(server.URL+path+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return runExample(t, "notify-chat", file)
	}
	want := "Job 47_1 of ada on lab is stuck: `ranks 1 and 3 wait   &lt;!channel&gt; . `\nTo see why, run `jobcrash show 47_1`"
	if out := post("/hooks/secret"); out.Status != 0 || posted.Text != want {
		t.Errorf("posted %q: %+v", posted.Text, out)
	}
	if out := post("/hooks/old-secret"); out.Status != 1 || !strings.Contains(out.Stderr, "404") || strings.Contains(out.Stderr, "secret") {
		t.Errorf("want the error without the URL: %+v", out)
	}
}

func TestMailExample(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var recipients []string
	received := make(chan []byte, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		client := textproto.NewConn(conn)
		defer client.Close()
		for answer := "220 mock"; client.PrintfLine("%s", answer) == nil; {
			line, err := client.ReadLine()
			switch answer, line = "250 ok", strings.ToLower(line); {
			case err != nil:
				return
			case line == "quit":
				answer = "221 bye"
			case strings.HasPrefix(line, "rcpt"):
				recipients = append(recipients, line)
			case line == "data" && client.PrintfLine("354 go on") == nil:
				text, _ := client.ReadDotBytes() // what is missing fails the test
				received <- text
			}
		}
	}()
	if out := runExample(t, "notify-mail", "example.org", listener.Addr().String()); out.Status != 0 {
		t.Fatalf("%+v", out)
	}
	message, err := mail.ReadMessage(strings.NewReader(string(<-received)))
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(message.Body) // it is in memory
	if strings.Join(recipients, "") != "rcpt to:<ada@example.org>" || message.Header.Get("Subject") != "Job 47_1 on lab is stuck" ||
		!strings.Contains(string(body), "ranks 1 and 3 wait") || !strings.Contains(string(body), "jobcrash show 47_1") {
		t.Errorf("sent to %s:\n%v\n%s", recipients, message.Header, body)
	}
}
