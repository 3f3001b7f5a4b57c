package backtrace

import (
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

// InTorchCall returns the stack with Call set to the call of torch.distributed in which it waits,
// or the stack itself if there is none. With usesNCCL, a wait for the GPU counts too.
func (s *Stack) InTorchCall(usesNCCL bool) *Stack {
	call, at := "", -1
	// The outermost is the one that the program made. Its own code, which a hook may run, waits for nobody.
	for i, f := range s.Frames {
		found := torch.NativeCall(f.Function)
		if f.Python {
			if found = torch.PythonCall(f.Path, f.Function); found == "" && isOwnPython(f) && !torch.IsSource(f.Path) {
				break
			}
		} else if found == "" && call == "" && usesNCCL {
			found = torch.DeviceWait(f.Function)
		}
		if found != "" {
			call, at = found, i
		}
	}
	if at < 0 || s.Call != "" {
		return s
	}
	// All of PyTorch's frames fold into the call, as those of an MPI library do.
	for i := at + 1; i < len(s.Frames); i++ {
		if f := s.Frames[i]; torch.IsLibrary(f.Module) || isPackage(f) && torch.IsSource(f.Path) {
			at = i
		} else if f.Layer == Application {
			break
		}
	}
	in := *s
	in.Frames, in.Call, in.CallAt = slices.Clone(s.Frames), call, at
	for i := range in.Frames[:at+1] {
		if in.Frames[i].Layer == Application {
			in.Frames[i].Layer = System
		}
	}
	return &in
}

// OfPython returns the stack of Python frames that no thread of a part holds.
func OfPython(frames []archive.Frame) *Stack {
	return &Stack{Frames: append([]Frame{}, lists.Map(frames, func(f archive.Frame) Frame {
		return Frame{Function: f.Function, File: path.Base(f.File), Path: f.File, Line: f.Line, Python: true}
	})...)}
}
