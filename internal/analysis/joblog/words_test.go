package joblog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func TestLastWords(t *testing.T) {
	const after = "srun: error: a1: task 0: Exited with exit code 1\n\nreal\t0m1.0s\nJob ID: 81\nState: COMPLETED\nCPU Efficiency: 3%\n" +
		"jobcrash: to see why this job failed, run: jobcrash show 81\n"
	for _, c := range []struct {
		log     string
		want    []string
		isError bool
	}{
		{"", nil, false},
		{"step 1\nstep 2\n", []string{"step 2"}, false},
		{"step 1\nmax error: 3e-9\n", []string{"max error: 3e-9"}, false},
		{"step 1\nERROR: no mesh\nlooked in /data\nfinished at noon\n", []string{"ERROR: no mesh", "looked in /data"}, true},
		{"2: could not read the mesh\n", []string{"could not read the mesh"}, true},
		{"ERROR: long ago\n" + strings.Repeat("step\n", 50), []string{"step"}, false},
		{"step 1\nFortran runtime error: End of file\n", []string{"Fortran runtime error: End of file"}, true},
		{"Error: no mesh\n" + strings.Repeat("application called MPI_Abort(MPI_COMM_WORLD, 1) - process 3\n", 5000), []string{"Error: no mesh"}, true},
	} {
		words := scan(t, c.log+after).LastWords()
		got := lists.Map(words, func(e joblog.Event) string { return e.Text })
		if !slices.Equal(got, c.want) || words != nil && words[0].LooksLikeError() != c.isError {
			t.Errorf("%.60q: got %q, want %q, an error: %v", c.log, got, c.want, c.isError)
		}
	}
}

func TestSaidBy(t *testing.T) {
	log := scan(t, "cat: a: Is a directory\n/bin/cat: in.dat: No such file or directory\ncp: error writing 'b': No space left on device\nwildcat: 3\n")
	for program, line := range map[string]int{"cat": 2, "cp": 3} {
		if e := log.SaidBy(program); e == nil || e.Line != line {
			t.Errorf("%s said %+v, want line %d", program, e, line)
		}
	}
	if e := log.SaidBy("grep"); e != nil {
		t.Errorf("grep said %+v", e)
	}
}

func TestEventsForFindings(t *testing.T) {
	for _, c := range []struct {
		log, source, name, message string
		place                      joblog.Frame
	}{
		{"run.sh: line 12: wave: command not found", "shell", "wave", "wave: command not found", joblog.Frame{File: "run.sh", Line: 12}},
		{"run.sh: 12: wave: not found", "shell", "wave", "wave: not found", joblog.Frame{File: "run.sh", Line: 12}},
		{"run.sh:12: command not found: wave", "shell", "wave", "command not found: wave", joblog.Frame{File: "run.sh", Line: 12}},
		{"wave: Command not found.", "shell", "wave", "wave: Command not found.", joblog.Frame{}},
		{"run.sh: line 3:  4711 Killed                  ./wave -n 2", "shell", "./wave -n 2", "Killed", joblog.Frame{File: "run.sh", Line: 3}},
		{"Lmod has detected the following error: The following module(s) are unknown:\n\"fftw/9\"\n\nPlease check the spelling", "modules", "fftw/9", "unknown", joblog.Frame{}},
		{"ERROR: Unable to locate a modulefile for 'fftw/9'", "modules", "fftw/9", "Unable to locate", joblog.Frame{}},
		{"tar: out.tar: Cannot write: Disk quota exceeded", "disk", "", "out.tar: Cannot write: Disk quota exceeded", joblog.Frame{}},
		{"Error in library(sf) : there is no package called 'sf'\nExecution halted", "r", "", "no package called 'sf'", joblog.Frame{}},
		{"ERROR: LoadError: ArgumentError: Package Flux not found in current path.", "julia", "", "Package Flux not found", joblog.Frame{}},
		{"==71==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x6020 at pc 0x4011\nREAD of size 4\n" +
			"  #0 0x7f01 in __interceptor_memcpy ../libsanitizer/common.inc:827\n  #1 0x4011 in smooth(int, int) /src/wave.cc:31:7\n" +
			"allocated by thread T0 here:\n  #0 0x7f02 in grow /src/wave.cc:9",
			"sanitizer", "", "AddressSanitizer: heap-buffer-overflow", joblog.Frame{Function: "smooth", File: "/src/wave.cc", Line: 31}},
	} {
		events := scan(t, c.log).Events
		if len(events) != 1 {
			t.Errorf("%q: got %+v", c.log, events)
			continue
		}
		e := events[0]
		if e.Source != c.source || e.Name != c.name || !strings.Contains(e.Message, c.message) || append(e.Place(), joblog.Frame{})[0] != c.place {
			t.Errorf("%q: got %+v", c.log, e)
		}
	}
}
