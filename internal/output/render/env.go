package render

import (
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// Environment writes a variable a line.
func Environment(w io.Writer, environ []string) {
	for _, v := range environ {
		printf(w, "%s", v)
	}
}

// EnvironmentJSON writes an environment as an object.
func EnvironmentJSON(w io.Writer, environ []string) error {
	variables := map[string]string{}
	for _, v := range environ {
		name, value, _ := strings.Cut(v, "=")
		variables[name] = value
	}
	return JSON(w, map[string]any{"schema": analysis.Schema, "env": variables})
}

// Differences writes each variable with its values. job names the job of a rank,
// and is nil if all are of one job.
func Differences(w io.Writer, differences []launch.Difference, job func(*launch.Rank) string) {
	const most = 8
	for _, d := range differences {
		printf(w, "%s", d.Name)
		t := table(w)
		for _, v := range d.Values[:min(len(d.Values), most)] {
			who := "[" + phrase.Ranges(launch.Numbers(v.Ranks), 4) + "]"
			if job != nil {
				who = job(v.Ranks[0])
			}
			if v.Unset {
				v.Value = "(not set)"
			}
			printf(t, "  %s\t%s", who, v.Value)
		}
		t.Flush()
		if len(d.Values) > most {
			printf(w, "  and %d more values", len(d.Values)-most)
		}
	}
}

// DifferencesJSON is Differences for programs.
func DifferencesJSON(w io.Writer, differences []launch.Difference, job func(*launch.Rank) string) error {
	type value struct {
		Value string `json:"value"`
		Set   bool   `json:"set"`
		Ranks []int  `json:"ranks"`
		Job   string `json:"job,omitempty"`
	}
	type variable struct {
		Name   string  `json:"name"`
		Values []value `json:"values"`
	}
	variables := make([]variable, len(differences))
	for i, d := range differences {
		variables[i].Name = d.Name
		for _, v := range d.Values {
			out := value{Value: v.Value, Set: !v.Unset, Ranks: launch.Numbers(v.Ranks)}
			if job != nil {
				out.Job = job(v.Ranks[0])
			}
			variables[i].Values = append(variables[i].Values, out)
		}
	}
	return JSON(w, map[string]any{"schema": analysis.Schema, "differences": variables})
}
