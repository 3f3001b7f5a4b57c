package finding

func init() { register(42, "gpu-memory", gpuMemory) }

// gpuWords are how CUDA, HIP and the frameworks on them say that a device is full.
var gpuWords = []string{
	"CUDA out of memory", "HIP out of memory", "CUDA error: out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation",
	"hipErrorOutOfMemory", "CUBLAS_STATUS_ALLOC_FAILED", "device:GPU:", "RESOURCE_EXHAUSTED: Out of memory", "cupy.cuda.memory.OutOfMemoryError",
}

func gpuMemory(j *Job) *Finding {
	e := j.blamed(gpuWords...)
	if e == nil || !holds(e.Message, "OOM", "emory", "MEMORY", "ALLOC") {
		return nil
	}
	return &Finding{
		Message:  "The memory of a GPU ran out, which --mem does not change.",
		Evidence: []string{quote(e)},
		Advice:   "Use a smaller batch or model, or ask for a GPU with more memory. If the message shows that the job held little of it, another process was on that GPU.",
	}
}
