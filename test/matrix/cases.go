package matrix

const (
	plots   = "plots.c"
	fortran = "fortran.f90"
	python  = "faults.py"
)

// With stack clash protection, Ubuntu's default, the fault is in the prologue.
var fortranFlags = []string{"-fcheck=bounds", "-fstack-arrays", "-fno-stack-clash-protection"}

// The wrapper stays, as the rank's parent, with the same rank variables.
const wrapped = `printf '#!/bin/bash\n"$@"\nexit $?\n' >wrapper; chmod +x wrapper
%s ./wrapper %s`

// Each helper exits non-zero or dies of a signal, as in many a sound job.
const untidy = `(while :; do sleep 1; done) &
monitor=$!
sleep 1000 &
sleeper=$!
%s %s || exit
grep -q absent /etc/hosts
timeout 0.1 sleep 1000
yes | head -n 1
kill $monitor
kill -KILL $sleeper
wait
true`

// Cases is the table. Ranks 0 and 1 run on n1, beside the batch script, and 2
// and 3 on n2. The slowest case is first, so that it runs beside the rest.
var Cases = []Case{
	{Name: "deadlock-time-limit", Source: plots, Fault: "odd-one", Ranks: []int{2}, End: TimeLimit,
		Kind: "timeout", Words: []string{"waited for each other", "time limit"}, Cycle: true, Function: "enter_lonely_barrier"},
	{Name: "deadlock-scancel", Source: plots, Fault: "odd-one", Ranks: []int{1}, End: Cancel,
		Kind: "cancelled", Words: []string{"waited for each other", "cancelled"}, Cycle: true, Function: "enter_lonely_barrier"},
	{Name: "deadlock-all-alike", Source: plots, Fault: "ring", End: Cancel,
		Kind: "cancelled", Words: []string{"waited for each other", "cancelled"}, Cycle: true},

	{Name: "segv", Ranks: []int{2}, Kind: "signal", Signal: "SIGSEGV", Function: "write_through_null", Calls: []string{"main"}},
	{Name: "thread", Ranks: []int{1}, Kind: "signal", Signal: "SIGSEGV", Function: "fault_in_worker"},
	{Name: "null-call", Ranks: []int{3}, Kind: "signal", Signal: "SIGSEGV", Function: "call_through_null"},
	{Name: "bus", Ranks: []int{0}, Kind: "signal", Signal: "SIGBUS", Function: "write_past_file_end"},
	{Name: "fpe", Ranks: []int{2}, Kind: "signal", Signal: "SIGFPE", Function: "divide_by_zero"},
	{Name: "ill", Ranks: []int{1}, Kind: "signal", Signal: "SIGILL", Function: "run_illegal_instruction",
		Findings: []string{"illegal-instruction"}},
	{Name: "assert", Ranks: []int{3}, Kind: "signal", Signal: "SIGABRT", Words: []string{"cells > 0"}, Function: "fail_assertion"},
	{Name: "double-free", Ranks: []int{2}, Kind: "signal", Signal: "SIGABRT", Words: []string{"double free"}, Function: "free_twice",
		Findings: []string{"heap-corruption"}},
	{Name: "exception", Source: "throw.cc", Ranks: []int{1},
		Kind: "signal", Signal: "SIGABRT", Words: []string{"the mesh is tangled"}, Function: "throw_uncaught"},
	// Which instruction first touches the guard page depends on where the stack began.
	{Name: "recursion", Ranks: []int{2}, Kind: "signal", Signal: "SIGSEGV", Calls: []string{"recurse_for_ever"},
		Findings: []string{"stack-overflow"}},

	{Name: "fortran-array", Source: fortran, Flags: fortranFlags, Fault: "array", Ranks: []int{3},
		Kind: "signal", Signal: "SIGSEGV", Function: "fill_automatic_array",
		Findings: []string{"stack-overflow"}},
	{Name: "fortran-bounds", Source: fortran, Flags: fortranFlags, Fault: "bounds", Ranks: []int{2},
		Kind: "exit", Words: []string{"above upper bound of 10"}, Function: "index_out_of_bounds"},
	{Name: "fortran-stop", Source: fortran, Flags: fortranFlags, Fault: "stop", Ranks: []int{1},
		Kind: "exit", Function: "stop_alone"},

	{Name: "handler-abort", Ranks: []int{2}, Kind: "signal", Signal: "SIGSEGV", Function: "write_through_null"},
	{Name: "handler-exit", Ranks: []int{1}, Kind: "signal", Signal: "SIGSEGV", Function: "write_through_null"},
	{Name: "survivor", Source: plots, Ranks: []int{2}, Kind: "mpi-abort", Function: "abort_beside_survivor"},

	{Name: "abort-1", Ranks: []int{2}, Racy: true, Kind: "mpi-abort", Function: "abort_with_1"},
	{Name: "abort-0", Ranks: []int{1}, Kind: "mpi-abort", Function: "abort_with_0"},
	{Name: "all-abort", Source: plots, AnyRanks: true, Kind: "mpi-abort", Function: "abort_together", Others: []string{"abort_together"}},
	{Name: "mpi-error", Ranks: []int{3}, Racy: true, Kind: "mpi-abort", Function: "send_to_missing_rank"},

	{Name: "exit-0", Ranks: []int{2}, Racy: true, Kind: "exit", Function: "exit_with_0"},
	{Name: "exit-3", Ranks: []int{1}, Racy: true, Kind: "exit", Function: "exit_with_3"},
	// Nothing on the origin's node is killed or exits non-zero.
	{Name: "exit-0-alone", Fault: "exit-0", Ranks: []int{1}, PerNode: 1, Kind: "exit", Function: "exit_with_0"},
	{Name: "after-finalize", Source: plots, Ranks: []int{2},
		Kind: "exit", Function: "exit_after_finalize", Others: []string{"finish"}, OthersRole: "finished"},

	{Name: "init", Source: "init.c", Ranks: []int{2}, Kind: "signal", Signal: "SIGSEGV", Words: []string{"in MPI_Init"},
		Function: "fault_under_init", Calls: []string{"MPI_Init"}, Others: []string{"start_mpi"}},
	{Name: "finalize", Ranks: []int{1}, Kind: "signal", Signal: "SIGSEGV", Words: []string{"in MPI_Finalize"},
		Function: "fault_in_callback", Calls: []string{"MPI_Finalize"}},
	{Name: "two-ranks", Source: plots, Ranks: []int{1, 2}, Racy: true, Kind: "signal", Signal: "SIGSEGV", Function: "fault_together"},

	{Name: "wrapper", Fault: "segv", Script: wrapped, Ranks: []int{3}, Kind: "signal", Signal: "SIGSEGV", Function: "write_through_null"},
	{Name: "static", Static: true, Fault: "abort-1", Ranks: []int{2}, Kind: "mpi-abort", Function: "abort_with_1"},
	{Name: "mpi4py-segv", Source: python, Fault: "segv", Ranks: []int{2},
		Kind: "signal", Signal: "SIGSEGV", Calls: []string{"ffi_call"}, Others: []string{"MPI_Sendrecv"}},
	{Name: "mpi4py-exception", Source: python, Fault: "exception", Ranks: []int{1},
		Kind: "mpi-abort", Calls: []string{"Py_RunMain"}, Others: []string{"MPI_Sendrecv"},
		Findings: []string{"python-exception"}},
	{Name: "no-mpi", Source: "plain.c", Fault: "segv", Ranks: []int{2},
		Kind: "signal", Signal: "SIGSEGV", Function: "fault_without_mpi", Others: []string{"wait_without_mpi"}},

	{Name: "success", Source: plots},
	{Name: "untidy-success", Source: plots, Fault: "success", Script: untidy},
}

// OutOfMemory needs Slurm's cgroup plugins, and so the VM.
var OutOfMemory = Case{Name: "oom", Ranks: []int{2}, Memory: "300M", Kind: "oom", Function: "eat_memory",
	Findings: []string{"oom"}}

// Burst has 256 threads die at once on one node.
var Burst = Case{Name: "burst", Source: plots, Fault: "threads", Nodes: 1, PerNode: 64, End: Cancel,
	Kind: "cancelled", Cycle: true, Others: []string{"wait_with_threads"}}
