//go:build conda

package torch_test

import (
	"fmt"
	"os"
	"sync"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/lab/vm"
)

const (
	prefix   = "/run/lab/torch" // as conda.sh has it
	python   = prefix + "/bin/python"
	torchrun = python + " -m torch.distributed.run"
)

var mounted sync.Once

// provide mounts conda-forge's PyTorch where the lab's users can reach it.
func provide(l *lab.T) error {
	tools, err := vm.ToolCache()
	if err == nil {
		_, err = os.Stat(tools + "/torch/installed")
	}
	if err != nil {
		return fmt.Errorf("test/torch/conda.sh installs what is missing: %w", err)
	}
	mounted.Do(func() {
		for _, node := range lab.Nodes {
			l.Shell(node, `mount --bind --read-only -o X-mount.mkdir "$1" "$2"`, tools+"/torch", prefix)
		}
	})
	return nil
}
