package debug_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The program has two files of one name. One is compiled in its own folder, one by a path that
// leads out of a build folder, and the third file by its absolute path.
const buildProject = `mkdir -p 'my project'/{a,b,build/deep} elsewhere 'my temp'; cd 'my project'
	echo 'void b(void); void a(void) { b(); /* first util */ }' >a/util.c
	echo 'void b(void) { *(volatile int *)0 = 1; /* second util */ }' >b/util.c
	echo 'void a(void); int main(void) { a(); /* the main file */ }' >main.c
	(cd a; gcc -g -c util.c); (cd build/deep; gcc -g -c ../../b/util.c)
	gcc -g -o ../program "$PWD/main.c" a/util.o build/deep/util.o`

const listFrames = " -batch -ex 'list b' -ex 'frame 1' -ex 'frame 2'"

func wantCode(t *testing.T, out string) {
	t.Helper()
	want(t, out, "second util", "first util", "the main file")
	reject(t, out, "edited", "more recent")
}

func TestSourcesTravelWithTheArchive(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	shell(t, l, dir, buildProject)
	job := crash(t, l, dir, "./program")
	// The store vouches for the job's owner, and the program on disk for a file's job.
	for _, from := range []string{job.ID, "../job.zip"} {
		out := shell(t, l, dir, "cd elsewhere; jobcrash fetch --sources -o ../sources.zip $1", from)
		want(t, out, "added "+dir+"/my project/a/util.c\n", "added "+dir+"/my project/b/util.c\n", "added "+dir+"/my project/main.c\n")
	}
	want(t, shell(t, l, dir, "mv program away; cd elsewhere; jobcrash fetch --sources ../job.zip"), "main.c: nothing shows")

	debug := func(file string) string {
		return shell(t, l, dir, `TMPDIR="$PWD/my temp" jobcrash debug $1 --`+listFrames+" || true", file)
	}
	shell(t, l, dir, "sed -i 's|/\\*|/* edited|' 'my project'/*.c 'my project'/*/util.c")
	wantCode(t, debug("sources.zip"))
	want(t, shell(t, l, dir, "jobcrash fetch --sources -o late.zip job.zip"), "main.c, which has changed since the job ran")
	want(t, debug("late.zip"), "changed after the job ran")

	shell(t, l, dir, "rm -r 'my project'")
	reject(t, debug("job.zip"), "second util")
	wantCode(t, debug("sources.zip"))
	for _, flags := range []string{"--no-cores", "--host n1", "--sources"} {
		shell(t, l, dir, "jobcrash fetch sources.zip -o again.zip $1; jobcrash verify again.zip", strings.Replace(flags, "n1", probe.Show(t, l, job).Origin(t).Host, 1))
		wantCode(t, debug("again.zip"))
	}
	wantCode(t, shell(t, l, dir, "jobcrash extract sources.zip out; mv out moved; cd moved; gdb -x gdb/*.gdb"+listFrames))
}

func TestPythonSourcesAreQuoted(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	shell(t, l, dir, `printf 'import ctypes\ndef peek():\n    ctypes.string_at(0)\npeek()\n' >crash.py
		printf 'import json\njson.loads("{")\n' >raise.py`)
	job := crash(t, l, dir, "python3 crash.py")
	want(t, shell(t, l, dir, "jobcrash fetch --sources -o sources.zip $1; rm crash.py; jobcrash debug sources.zip -- -batch", job.ID),
		"added "+dir+"/crash.py\n", "Python: peek (crash.py:3): ctypes.string_at(0)\n", "Python: <module> (crash.py:4): peek()\n")

	crash(t, l, dir, "python3 raise.py")
	want(t, shell(t, l, dir, `jobcrash fetch --sources -o sources.zip job.zip; jobcrash extract sources.zip out; cat "out/sources/$PWD/raise.py"`),
		"/json/decoder.py\n", `json.loads("{")`)
}
