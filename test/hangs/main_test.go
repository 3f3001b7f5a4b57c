// Package hangs_test runs jobs that hang on the lab's two nodes, and checks what jobcrash reads of their waits.
package hangs_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{SmallBinaries: true}) }
