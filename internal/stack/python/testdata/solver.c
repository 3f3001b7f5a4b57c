// An extension that calls back into Python, waits without the GIL, and crashes.
#include <Python.h>
#include <unistd.h>

static void pack(volatile int *edge)
{
	*edge = 1; // the fault
}

static PyObject *crash(PyObject *self, PyObject *unused)
{
	pack(NULL);
	Py_RETURN_NONE;
}

static PyObject *crash_released(PyObject *self, PyObject *unused)
{
	Py_BEGIN_ALLOW_THREADS
	pack(NULL);
	Py_END_ALLOW_THREADS
	Py_RETURN_NONE;
}

static PyObject *call(PyObject *self, PyObject *function)
{
	return PyObject_CallNoArgs(function);
}

// Calls a function to say that it has come, and never returns.
static PyObject *idle(PyObject *self, PyObject *arrived)
{
	PyObject_CallNoArgs(arrived);
	PyEval_SaveThread();
	for (;;)
		pause();
}

#include <sys/prctl.h>

static PyObject *hide(PyObject *self, PyObject *unused)
{
	return PyLong_FromLong(prctl(PR_SET_DUMPABLE, 0));
}

static PyMethodDef methods[] = {
	{"crash", crash, METH_NOARGS}, {"crash_released", crash_released, METH_NOARGS},
	{"call", call, METH_O}, {"idle", idle, METH_O}, {"hide", hide, METH_NOARGS}, {NULL},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "solver", NULL, -1, methods};

PyMODINIT_FUNC PyInit_solver(void)
{
	return PyModule_Create(&module);
}
