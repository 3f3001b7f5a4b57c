package debug_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// session types at a prompt of debug on a terminal, and prints all that the terminal got.
const session = `
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvpe("jobcrash", ["jobcrash", "debug"] + sys.argv[1:], dict(os.environ, TERM="xterm"))
seen = b""
signal.signal(signal.SIGALRM, lambda *_: sys.exit("stuck after: %r" % seen))
signal.alarm(120)
def step(keys, answer):
    global seen
    os.write(terminal, keys)
    start = len(seen)
    while answer not in seen[start:] or not seen.endswith(b"(gdb) "):
        seen += os.read(terminal, 4096)
step(b"", b"")
step(b"info sharedlibrary\n", b"libc.so")
step(b"p 6*8\x7f7\n", b"$1 = 42")
step(b"\x1b[A\n", b"$2 = 42")
step(b"\x03", b"Quit")
os.write(terminal, b"quit\n")
os.waitpid(pid, 0)
sys.stdout.buffer.write(seen)
`

func TestArchiveSendsNothingToTheTerminal(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	host, library := plugin(l)
	const name, spelled = "\x1b]0;title\a\u009b2J\u202eé", `\x1b]0;title`
	shell(t, l, dir, `cp "$2" "$1"; cp "$3" "$1.so"; objcopy --redefine-sym "_start=$1" "$1"`, name, host, library)
	crash(t, l, dir, `exec ./*é "$PWD"/*.so`)
	const commands = " -batch -ex 'set backtrace past-main' -ex bt -ex 'info sharedlibrary' -ex 'info proc mappings'"
	for _, command := range []string{
		"jobcrash debug job.zip --" + commands,
		"jobcrash debug small.zip --" + commands,
		`script -qec "jobcrash debug job.zip --` + commands + `" /dev/null`,
		`python3 -c "$1" job.zip`,
	} {
		out := shell(t, l, dir, command, session)
		want(t, out, spelled, "é")
		reject(t, out, "\x1b", "\a", "\u009b", "\u202e")
	}
	want(t, shell(t, l, dir, "jobcrash debug job.zip --raw --"+commands), name)
}

func TestOutputIsWholeThoughGDBLeavesAProcess(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	host, library := plugin(l)
	shell(t, l, dir, `jobcrash run -o job.zip -- "$@" || true`, host, library)
	out := shell(t, l, dir, `jobcrash debug job.zip -- -batch -ex 'shell sleep 600 & echo $! >pid' -ex 'shell seq 100000' | tail -1; kill $(cat pid)`)
	want(t, out, "100000\n")
}
