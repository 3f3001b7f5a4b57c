//go:build linux

package epilog

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

// interimNote is what the interim stage keeps among a job's records, for its next run and for the epilog.
type interimNote struct {
	// Identity is what Slurm has vouched for so far. Its Start is that of all the node's parts.
	Identity ending
	// Parts are the ids of the interim parts. Each is noted before it is sealed.
	Parts []string
	// Posted means that the store may hold a look of this node.
	Posted bool
	// Refused means that the store's policy keeps looks out, and that the log has said so.
	Refused bool
	// Stuck means that the evidence of a stuck job is sealed, and Told that some node has told of it.
	Stuck, Told bool
	// Closed means that a part says that the job has ended, though its epilog never ran.
	Closed bool
}

const interimNoteName = "note.json"

// interimDir exists once the stage has run. The stage locks it.
func interimDir(records string) string { return filepath.Join(records, "interim") }

// readInterim returns an empty note for a job that has none.
func readInterim(records string) (note interimNote) {
	_ = journal.ReadNote(interimDir(records), interimNoteName, &note) // most jobs have none
	return note
}

// save fails once the epilog has claimed the records.
func (note interimNote) save(records string) error {
	dir := interimDir(records)
	if err := journal.WriteNote(dir, interimNoteName+".new", note); err != nil {
		return err
	}
	f, err := os.Open(filepath.Join(dir, interimNoteName+".new"))
	if err != nil {
		return err
	}
	// A part that outlives a power cut must not outlive its note.
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), filepath.Join(dir, interimNoteName))
}

// owesPart reports whether the store says of a job that it runs on this node.
func (note interimNote) owesPart() bool { return len(note.Parts) > 0 && !note.Closed }

// closeInterim tells readers that a job whose epilog has not run is over. Its interim parts stay, since the
// records may not have survived. If the epilog still comes, its part replaces them all.
func (n *node) closeInterim(records string) error {
	note := readInterim(records)
	if !note.owesPart() {
		return nil
	}
	state := &jobState{Ending: note.Identity, Config: n.cfg}
	state.Ending.Time = time.Now()
	request := newRequest(state, journal.Job{}, records)
	part := request.Part
	part.Replaces = nil
	part.Gaps = []archive.Gap{{Message: "the job's end was not seen here: the node restarted, or the epilog never ran"}}
	box, lock, err := n.spool.NewOutbox(part.Job.ID, part.End)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := n.newSealer(box, request).sealPart(part.ID, func(w *archive.Writer) error { return w.WritePart(&part) }); err != nil {
		return err
	}
	note.Parts, note.Closed = append(note.Parts, part.ID), true
	return note.save(records)
}
