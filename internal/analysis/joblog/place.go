package joblog

import "strings"

// signalFrames start the names of frames that are in every trace of a signal, a sanitizer's report or a panic.
var signalFrames = []string{
	"??", "Unknown", "raise", "gsignal", "abort", "__GI_", "__pthread_kill", "pthread_kill", "__libc_", "__restore_rt", "killpg", "__sigaction",
	"__assert", "ucs_", "for__", "_gfortran", "__funlockfile", "_L_unlock", "_start",
	"__interceptor_", "___interceptor_", "__asan", "__lsan", "__tsan", "__msan", "__ubsan", "__sanitizer", "operator new", "operator delete", "runtime.",
}

// Frames of a language's library and of installed packages, by their files and by their names.
var (
	installedFiles = []string{
		"libsanitizer/", "compiler-rt/", "sysdeps/", "/usr/include/", "/include/c++/", "/.julia/packages/", "/julia/stdlib/", "/share/julia/",
		"/rustc/", "/.cargo/registry/", "/pkg/mod/", "/go/src/", "runtime/panic.go",
	}
	installedFunctions = []string{"java.", "javax.", "jdk.", "sun.", "scala.", "org.apache."}
)

// Place returns the frames that say where the program was: all of a Python traceback, and
// of other traces, whose depth varies with who printed them, the program's innermost.
func (e *Event) Place() (place []Frame) {
	if e.Kind == PythonTraceback {
		return e.Frames
	}
	for _, frame := range e.Frames {
		if frame == (Frame{}) || hasPrefix(frame.Function, signalFrames...) {
			continue
		}
		// gfortran's name for a procedure of a module.
		if _, name, ok := strings.Cut(frame.Function, "_MOD_"); ok {
			frame.Function = name
		}
		if !contains(frame.File, installedFiles...) && !hasPrefix(frame.Function, installedFunctions...) {
			return []Frame{frame}
		} else if place == nil {
			place = []Frame{frame}
		}
	}
	return place
}

// cutPlace reads "wave.c:31" and "wave.c:31:7".
func cutPlace(word string) (file string, line int, ok bool) {
	file, rest, _ := strings.Cut(word, ":")
	digits, _ := cutDigits(rest)
	return file, number(digits), file != "" && digits != ""
}
