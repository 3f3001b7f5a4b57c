package joblog

import (
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// A tone is what an ordinary line sounds like, whoever printed it.
type tone int

const (
	aside    tone = iota // not the program's: a launcher's follow-up, timings or a site's epilog
	closing              // what a script echoes however its commands ended, and the rest of an error
	work                 // anything else
	uneasy               // it has words that a report of results may have too
	trouble              // it has words of failure
	alarming             // it calls itself an error, or quotes one of the system's
)

// The tables below are in lower case.

// asidePrefixes start the lines of Slurm, jobcrash and launchers, and of their help texts.
var asidePrefixes = []string{
	"jobcrash:", "wandb:", "srun:", "slurmstepd", "sbatch:", "salloc:", "[mpiexec", "[proxy:", "[unset]:", "launcher: ", "=   ", "mpirun:", "prterun:",
	"primary job ", "a non-zero exit code", "the job to be terminated", "thus causing the job", "note: invoking mpi_abort",
	"you may or may not see output", "exactly when open mpi", "this typically refers to", "please see the faq",
	"error termination. backtrace", "backtrace for this error", "could not print backtrace", "note: the following floating-point",
	"command exited with non-zero", "command terminated by signal", "command being timed", "exit status:", "+ ", "++ ",
	"the following have been reloaded", "the following modules were not unloaded", "loading requirement", "currently loaded modul",
	"error_file: ", "traceback : ", "<no_other_failures>", "failures: ",
}

var asideParts = []string{
	"jobcrash: to see why", "pmix error", "orte_error_log", "set mca parameter", "total processes killed", "total processes failed to start",
	"torch.distributed.elastic", "torch/distributed/elastic", "sigkill_handler", "destroy_process_group() was not called",
	"resource_tracker", "maxresident)k", "pagefaults ", "*** and potentially your mpi job", "local abort before mpi_init",
}

var (
	timing = lazy.Regexp(`^(real|user|sys)\s+\d`)
	// A row of the table that a site's epilog, seff or time -v prints.
	statistic = lazy.Regexp(`^[#*|=\- ]*(slurm[ _]|job[ _]?|array job |total |max |maximum |requested |allocated |used |number of )?` +
		`(id|name|cluster|user(/group| ?name)?|group|account|partition|queue|qos|state|status|exit ?(code|status)|nodes?( ?list)?|cores( per node)?|` +
		`n?cpus?|gpus?|tasks|(cpu|gpu|mem|memory|wall|elapsed|run|user|system|submit|start|end|reserved|resident|disk|energy|service|billing)[a-z ()/_-]{0,32}|` +
		`time ?limit|submitted|started|ended|resources[a-z ]*|work ?dir[a-z]*)[ .]*[:=|]`)
	epilogHeading = lazy.Regexp(`^[#*|=\-\[ ]*((begin|start of|running) )?(slurm |job |task )*` +
		`(epilog(ue)?\b|job (statistics|summary|report|efficiency|resource|accounting|usage|feedback)|resources? (usage|used|utili[sz]ation)|jobid +(jobname|user|partition))`)
	farewell = lazy.Regexp(`^[#*=\-\[ ]*((the |all |slurm |batch )?(job|script|run|program|task|training|work)s?( \S+)? (has |is )?)?` +
		`(done|finished|complete|end|exit|stop|elapsed|duration|total (run ?|wall ?|elapsed )?time|time (taken|elapsed)|run ?time|cleaning|bye)|` +
		`^(--?[a-z][\w-]*[ ,=]|(options|optional arguments|positional arguments):|try .*--help)|` + // a usage text
		`^(at \S+.*:\d+|at (async |new )?\S+ \(|#\d+ +0x|frame #\d|node\.js v\d)`) // a stack

	// A label such as "Error:", "[FATAL]" or "ValueError:", but no "error: 3e-9" or "error = 0".
	errorLabel = lazy.Regexp(`(^|[\[(*!#|:\]-] *|\b(fatal|internal|input|runtime|syntax|user|critical|an|unexpected|unhandled|unrecoverable) )` +
		`(error|fatal|critical|panic|exception|abort)( ?[\]:!*|)-]+ *($|[^\d .+\]:!*|)-])| \(\w+\):| (in|on|at|while|when|during|from|occurred|[a-z]+ing) )|` +
		`[a-z](error|exception): +[^\d .+-]`)
	shouted = lazy.Regexp(`\b(ERROR|FATAL|CRITICAL|ABORTING)\b *($|[^\d =:.+-]|[:-]+ *[^\d .+-])`)
	// A line that starts by saying what could not be done. MATLAB, htslib, Bowtie and glog have marks of their own.
	refusal = lazy.Regexp(`^\W*(cannot|can't|could not|couldn't|unable to|failed to) |^\{\x08|^\[e::|^\(err\)|^f\d{4} .*check failed`)
	// Counts of nothing, measures of accuracy, and lines that say that the program goes on.
	harmless = lazy.Regexp(`\b(0|no|zero|without( any)?) (\w+ )?(errors?|fail)|(errors?|failed|failures?)\W+(0|none|false)\b|` +
		`(mean|max|rms|abs\w*|rel\w*|squared?|standard|std|test|train\w*|valid\w*|l2|total|estimated)[ ._]*error|` +
		`^(rm|rmdir|tput|stty|mesg): |file exists|set terminal process group|^[wi]\d{0,4} |unable to register cu|warn|\b(info|debug|note|notice)\b[\]: ]|retry|ignor|skipping|falling back|continuing|non-?fatal`)
)

// systemErrors are texts of strerror, and the like.
var systemErrors = []string{
	"no such file or directory", "permission denied", "no space left on device", "disk quota exceeded", "cannot allocate memory",
	"command not found", "input/output error", "read-only file system", "too many open files", "stale file handle", "out of memory",
	"is a directory", "not a directory", "argument list too long", "operation not permitted", "exec format error", "file too large",
	"unrecognized option", "invalid option", "illegal option", "object has no attribute", "index out of range", "returned non-zero exit status",
	"segmentation fault",
}

var troubleWords = []string{
	"cannot ", "can't ", "can not ", "could not ", "couldn't ", "unable to ", "failed to ", "fail to ", "not found", "not exist", "n't exist", "no such ",
	"aborting", "not enough ", "insufficient ", "must be ", "is required", "not supported", "usage: ", "failed with ", " failed!",
}

var uneasyWords = []string{
	"error", "fail", "invalid ", "illegal ", "abort", "missing ", "unknown ", "unrecognized ", "unexpected ", "too many ", "too large", "too small",
	"unsupported ", "not converge", "diverge", "exceed", "mismatch", "denied", "refused", "fatal", "critical", "panic",
	"exception", "corrupt", "timed out", "giving up", "bad ",
}

const maxHead = 160

func toneOf(text string) tone {
	whole := strings.ToLower(text) + " "
	// Prose has any word sooner or later, while a message may end with the system's.
	lower, text := whole[:min(len(whole), maxHead)], text[:min(len(text), maxHead)]
	switch {
	case !isPlainLine([]byte(text)), hasPrefix(lower, asidePrefixes...), contains(whole, asideParts...), timing().MatchString(lower),
		strings.HasSuffix(text, ".py FAILED"):
		return aside
	case !contains(lower, troubleWords...) && !contains(lower, uneasyWords...) && !contains(whole, systemErrors...) && !hasPrefix(lower, "{\b", "[e::", "(err)"):
	case harmless().MatchString(lower):
	case contains(whole, systemErrors...), errorLabel().MatchString(lower), shouted().MatchString(text), refusal().MatchString(lower):
		return alarming
	case statistic().MatchString(lower):
	case contains(lower, troubleWords...):
		return trouble
	default:
		return uneasy
	}
	switch {
	case statistic().MatchString(lower):
		return aside
	case farewell().MatchString(lower):
		return closing
	}
	return work
}
