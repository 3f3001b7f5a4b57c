package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/secret"
)

// isFlightDump looks only into regular files, since what it reads of a pipe would be lost.
func isFlightDump(path string) bool {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false // reading it as output reports that
	}
	defer file.Close()
	head, _ := bufio.NewReader(file).Peek(3) // a shorter file is none
	return torch.IsDump(head)
}

// explainDumps is explain for the dumps of PyTorch's flight recorder.
func explainDumps(out io.Writer, paths []string, asJSON bool) error {
	dumps, files := make([]archive.FlightDump, len(paths)), map[int]string{}
	for i, path := range paths {
		if !isFlightDump(path) {
			return fmt.Errorf("%s is not a dump of PyTorch's flight recorder, as another of the files is; explain dumps and output separately", path)
		} else if err := readFlightDump(&dumps[i], path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		} else if other, taken := files[dumps[i].Rank]; taken {
			return fmt.Errorf("%s and %s are both dumps of rank %d; give those of one job", other, path, dumps[i].Rank)
		}
		files[dumps[i].Rank] = path
		scrub(secret.NewSet(nil), secret.DumpTexts(&dumps[i]))
	}
	v, found := analysis.ExplainDumps(dumps)
	if !found {
		v.Summary = "no rank is known to have held a collective up"
	}
	if asJSON {
		return render.ExplainJSON(out, v, paths)
	}
	render.ExplainDumps(out, v)
	return nil
}

func readFlightDump(d *archive.FlightDump, path string) (err error) {
	// A dump does not hold its rank.
	if d.Rank, err = strconv.Atoi(path[len(strings.TrimRight(path, "0123456789")):]); err != nil {
		return errors.New("the name of a dump must end with its rank, as PyTorch writes it")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		d.Time = info.ModTime()
	}
	d.Groups, err = torch.ReadDump(file)
	return err
}
