// Record runs the live tests that test/replay/testdata/cases.txt names, and keeps
// their evidence beside it. With an argument it runs only those that match that pattern.
package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/probe"
	"github.com/jobcrash/jobcrash/test/replay"
)

func main() {
	log.SetFlags(0)
	wanted, err := regexp.Compile(strings.Join(os.Args[1:], "|"))
	if err != nil {
		log.Fatal(err)
	}
	tests := map[string][]string{} // by folder
	for _, c := range replay.Cases() {
		folder, test, _ := strings.Cut(c.Test, "/Test")
		if wanted.MatchString(c.Test) && !slices.Contains(tests[folder], "Test"+test) {
			tests[folder] = append(tests[folder], "Test"+test)
		}
	}
	if len(tests) == 0 {
		log.Fatalf("no line of cases.txt matches %q", wanted)
	}
	for _, folder := range slices.Sorted(maps.Keys(tests)) {
		err = errors.Join(err, record(folder, tests[folder]))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// record keeps the last job that each test looked at, even if the test then failed:
// a new rule is written after its evidence is recorded.
func record(folder string, tests []string) error {
	var patterns []string
	for _, test := range tests {
		patterns = append(patterns, "^"+strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^")+"$")
	}
	cmd := exec.Command("go", "-C", filepath.Join("test", folder), "test", "-tags=conda", "-timeout=2h", "-parallel=4", "-run", strings.Join(patterns, "|"))
	cmd.Env, cmd.Stderr = append(os.Environ(), probe.RecordVariable+"=1", "JOBCRASH_MATRIX=all"), os.Stderr
	output, err := cmd.Output()
	recorded := map[string]string{}
	for line := range strings.Lines(string(output)) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == probe.RecordVariable {
			recorded[words[1]] = words[2]
		} else if err != nil && len(words) > 0 {
			fmt.Print(line)
		}
	}
	for _, test := range tests {
		if saveErr := save(filepath.Join("test/replay", replay.File(folder+"/"+test)), recorded[test]); saveErr != nil {
			err = errors.Join(err, fmt.Errorf("%s/%s: %w", folder, test, saveErr))
		}
	}
	return err
}

func save(path, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if len(data) == 0 || err != nil {
		return errors.Join(errors.New("it called neither probe.Show nor probe.Record"), err)
	}
	parts, err := replay.ReadParts(data)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	w := archive.NewWriter(&out)
	for _, p := range parts {
		err = errors.Join(err, scrub(p), w.WritePart(p))
	}
	if err = errors.Join(err, w.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	fmt.Println(path)
	return os.WriteFile(path, out.Bytes(), 0o644)
}
