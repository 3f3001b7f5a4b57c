// Python as a program of another name.
#include <Python.h>

int main(int argc, char **argv)
{
	// Naming the variable makes the linker copy it out of a shared libpython.
	return PyCode_Type.tp_name ? Py_BytesMain(argc, argv) : 1;
}
