// Calls the library named by its argument, and carries a script for gdb.
#include <dlfcn.h>

__asm__(".pushsection \".debug_gdb_scripts\", \"MS\", @progbits, 1\n"
	".byte 4\n"
	".ascii \"gdb.inlined-script\\nopen('ran', 'w')\\n\"\n"
	".byte 0\n"
	".popsection\n");

int main(int argc, char **argv) {
	void (*enter)(int) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "enter");
	enter(7); // ENTER
	return 0;
}
