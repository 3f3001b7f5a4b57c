package joblog

func init() { register(resourceFormats) }

// What any program may say of a disk, a GPU or memory. It may also cope with the lack.
var resourceFormats = []format{
	{source: "disk", kind: Complaint, match: "{No space left on device|no space left on device|Disk quota exceeded|disk quota exceeded}", traits: survivable | fallback},
	{source: "gpu", kind: Complaint, traits: survivable | fallback | unsure, fix: gpuError,
		match: "{CUDA out of memory|HIP out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory|CUDA error: |CUDA Error: |" +
			"Cuda failure |GPUassert: |an illegal memory access was encountered|no CUDA-capable device is detected|" +
			"CUDA driver version is insufficient|no kernel image is available|Memory access fault by GPU}"},
	// OpenACC's runtime exits after these. The second means that the program has no code for this GPU.
	{source: "openacc", kind: RuntimeError, match: "^{Accelerator Fatal Error: |This file was compiled: -}{*}", traits: uncaught},
}

// gpuError leaves out warnings, and a library's search for a GPU that the job did not ask for.
func gpuError(r *report) {
	if contains(r.Text, "cuInit", "arning", "ARNING") || hasPrefix(r.Text, "W ", "I ") {
		r.Kind = ""
	}
}
