// Prints the row of layout.go for the headers that it is compiled with.
#define Py_BUILD_CORE 1
#include <Python.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#define AT(name, type, field) printf(#name ":%zu ", offsetof(type, field))

int main(void)
{
#if PY_MINOR_VERSION >= 13
	AT(runtimeInterpreters, _PyRuntimeState, debug_offsets.runtime_state.interpreters_head);
	AT(interpreterNext, _PyRuntimeState, debug_offsets.interpreter_state.next);
	AT(interpreterThreads, _PyRuntimeState, debug_offsets.interpreter_state.threads_head);
	AT(threadFrame, PyThreadState, current_frame);
	AT(frameCode, _PyInterpreterFrame, f_executable);
	AT(frameInstruction, _PyInterpreterFrame, instr_ptr);
#else
	AT(runtimeInterpreters, _PyRuntimeState, interpreters.head);
	AT(interpreterNext, PyInterpreterState, next);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	AT(interpreterThreads, PyInterpreterState, threads.head);
	AT(threadFrame, PyThreadState, cframe);
	AT(cframeCurrent, _PyCFrame, current_frame);
	AT(cframePrevious, _PyCFrame, previous);
	AT(frameCode, _PyInterpreterFrame, f_code);
	AT(frameInstruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION == 11
	AT(frameIsEntry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION >= 11
	AT(threadID, PyThreadState, native_thread_id);
	AT(framePrevious, _PyInterpreterFrame, previous);
	AT(frameOwner, _PyInterpreterFrame, owner);
	AT(codeFirstTraceable, PyCodeObject, _co_firsttraceable);
	AT(codeInstructions, PyCodeObject, co_code_adaptive);
#else
	AT(interpreterThreads, PyInterpreterState, tstate_head);
	AT(threadFrame, PyThreadState, frame);
	AT(frameCode, PyFrameObject, f_code);
	AT(framePrevious, PyFrameObject, f_back);
	AT(frameInstruction, PyFrameObject, f_lasti);
#endif
#if PY_MINOR_VERSION >= 10
	AT(codeLines, PyCodeObject, co_linetable);
#else
	AT(codeLines, PyCodeObject, co_lnotab);
#endif
	AT(threadNext, PyThreadState, next);
	AT(threadInterpreter, PyThreadState, interp);
	AT(threadHandle, PyThreadState, thread_id);
	AT(codeFirstLine, PyCodeObject, co_firstlineno);
	AT(codeFile, PyCodeObject, co_filename);
	AT(codeName, PyCodeObject, co_name);
	printf("asciiText:%zu unicodeText:%zu\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
}
