package probe

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// RecordVariable is set by test/replay/record, which looks for lines that start with it.
const RecordVariable = "JOBCRASH_RECORD"

// Record prints the parts of the job that args name, if they are being recorded for
// the replay tests. They go through the output because the VM keeps no file.
func Record(t testing.TB, l *lab.T, user lab.User, dir string, args ...string) {
	t.Helper()
	if os.Getenv(RecordVariable) == "" {
		return
	}
	file := filepath.Join(l.Dir(user), "recorded.zip")
	if out := l.Run(user, dir, append([]string{"jobcrash", "fetch", "--no-cores", "-o", file}, args...)...); out.Status != 0 {
		t.Fatalf("%+v", out)
	}
	job, err := jobdata.OpenFile(file)
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	parts, err := os.ReadFile(madeup.File(t, job.Parts...))
	if err != nil {
		t.Fatal(err)
	}
	fmt.Printf("\n%s %s %s\n", RecordVariable, t.Name(), base64.StdEncoding.EncodeToString(parts))
}
