package slurm

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

var filenameField = lazy.Regexp(`%(\d*)(.)`)

// OutputPath returns the file that a pattern of sbatch's --output names, for a job
// in dir whose environment getenv reads. A pattern of "" is Slurm's default.
func OutputPath(pattern, dir string, getenv func(string) string) string {
	job, array, element := getenv("SLURM_JOB_ID"), getenv("SLURM_ARRAY_JOB_ID"), getenv("SLURM_ARRAY_TASK_ID")
	if pattern == "" {
		if pattern = "slurm-%j.out"; element != "" {
			pattern = "slurm-%A_%a.out"
		}
	}
	hosts, _ := ExpandHosts(getenv("SLURM_JOB_NODELIST")) // without them, %N stays unknown
	element = cmp.Or(element, "4294967294")
	numbers := map[string]string{
		"j": job, "J": job, "A": cmp.Or(array, job), "a": element, "b": element[len(element)-1:], "n": "0", "t": "0",
		"r": cmp.Or(getenv("SLURM_RESTART_COUNT"), "0"),
	}
	names := map[string]string{
		"%": "%", "s": BatchStep, "u": getenv("SLURM_JOB_USER"), "x": getenv("SLURM_JOB_NAME"), "N": append(hosts, "")[0],
		"S": getenv("SLURM_JOB_SLUID"),
	}
	name := strings.ReplaceAll(pattern, `\`, "")
	if name == pattern { // a backslash turns expansion off
		name = filenameField().ReplaceAllStringFunc(pattern, func(field string) string {
			m := filenameField().FindStringSubmatch(field)
			if number, ok := numbers[m[2]]; ok {
				width, _ := strconv.Atoi(m[1])
				return strings.Repeat("0", max(0, min(width, 10)-len(number))) + number
			}
			return cmp.Or(names[m[2]], field)
		})
	}
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}
