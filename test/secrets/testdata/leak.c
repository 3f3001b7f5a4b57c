// Spreads its arguments and the variables named in ECHO over its output, a side
// log, its stack, its data and its registers. It then crashes, or with WAIT stays.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char global[4096];

static void append(char *to, const char *text) { strcat(strcat(to, text), " "); }

static void fail(const char *text, const char *last) {
	while (getenv("WAIT"))
		pause();
	__asm__ volatile("movq (%0), %%r12; movdqu (%0), %%xmm7; movl $0, 0" : : "r"(last), "r"(text) : "r12", "xmm7");
}

int main(int argc, char **argv) {
	char local[4096] = "";
	for (int i = 1; i < argc; i++)
		if (argv[i][0] != '-')
			append(local, argv[i]);
	for (char *name = strtok(strdup(getenv("ECHO")), ","); name; name = strtok(NULL, ","))
		if (getenv(name))
			append(local, getenv(name));
	strcpy(global, local);
	FILE *log = fopen(getenv("SIDE_LOG") ? getenv("SIDE_LOG") : "CRASH", "a");
	fprintf(log, "side log: %s\n", local);
	fclose(log);
	printf("output: %s\n", local);
	fflush(stdout);
	fail(local, argv[argc - 1]);
}
