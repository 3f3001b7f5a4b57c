//go:build !conda

package torch_test

import "github.com/jobcrash/jobcrash/test/lab"

const (
	python = "/usr/bin/python3"
	// Under Python 3.11, Debian's torchrun cannot parse the default of its last two options.
	torchrun = python + " -m torch.distributed.run --monitor_interval=1 --redirects=1 --tee=1"
)

func provide(*lab.T) error { return nil }
