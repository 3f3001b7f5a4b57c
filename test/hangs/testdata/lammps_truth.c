// Notes each blocking call of a rank in the file truth.PID before it is made. Each function ends in a jump,
// so the stack and the registers are those of a program that runs without this library.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 512, NONE = -99 };

struct transfer {
	int peer, tag, count;
	MPI_Datatype type;
	MPI_Comm comm;
};

static char *truth;
static struct { MPI_Request request; struct transfer transfer; } posted[64];

static int field(char *text, const char *name, int value) { return value == NONE ? 0 : sprintf(text, ",\"%s\":%d", name, value); }

// The note has the form of a call in jobcrash's report.
__attribute__((noinline)) static void note(const char *function, int peer, int tag, int count, MPI_Datatype type, MPI_Comm comm, int root) {
	char text[SIZE] = "", name[MPI_MAX_OBJECT_NAME] = "";
	if (!truth) {
		sprintf(text, "truth.%d", getpid());
		int fd = open(text, O_RDWR | O_CREAT, 0644);
		if (ftruncate(fd, SIZE)) _exit(1);
		truth = mmap(NULL, SIZE, PROT_WRITE, MAP_SHARED, fd, 0);
	}
	int n;
	if (type != MPI_DATATYPE_NULL) PMPI_Type_get_name(type, name, &n);
	n = sprintf(text, "{\"function\":\"%s\",\"datatype\":\"%s\",\"communicator\":\"%s\"", function, name, comm == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "other");
	n += field(text + n, "peer", peer == MPI_ANY_SOURCE ? -1 : peer);
	n += field(text + n, "tag", tag);
	n += field(text + n, "count", count);
	n += field(text + n, "root", root);
	strcpy(text + n, "}");
	memcpy(truth, text, SIZE);
}

int MPI_Send(const void *b, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
	note("MPI_Send", peer, tag, count, type, comm, NONE);
	return PMPI_Send(b, count, type, peer, tag, comm);
}

int MPI_Recv(void *b, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status *status) {
	note("MPI_Recv", peer, tag, count, type, comm, NONE);
	return PMPI_Recv(b, count, type, peer, tag, comm, status);
}

int MPI_Sendrecv(const void *sb, int scount, MPI_Datatype stype, int to, int stag, void *b, int count, MPI_Datatype type, int peer,
	int tag, MPI_Comm comm, MPI_Status *status) {
	note("MPI_Sendrecv", peer, tag, count, type, comm, NONE);
	return PMPI_Sendrecv(sb, scount, stype, to, stag, b, count, type, peer, tag, comm, status);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
	note("MPI_Allreduce", NONE, NONE, count, type, comm, NONE);
	return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Bcast(void *b, int count, MPI_Datatype type, int root, MPI_Comm comm) {
	note("MPI_Bcast", NONE, NONE, count, type, comm, root);
	return PMPI_Bcast(b, count, type, root, comm);
}

int MPI_Barrier(MPI_Comm comm) {
	note("MPI_Barrier", NONE, NONE, NONE, MPI_DATATYPE_NULL, comm, NONE);
	return PMPI_Barrier(comm);
}

int MPI_Irecv(void *b, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
	int status = PMPI_Irecv(b, count, type, peer, tag, comm, request), i = 0;
	while (i < 63 && posted[i].request) i++;
	posted[i].request = *request;
	posted[i].transfer = (struct transfer){peer, tag, count, type, comm};
	return status;
}

__attribute__((noinline)) static void note_wait(MPI_Request request) {
	for (int i = 0; i < 64; i++)
		if (posted[i].request == request) {
			struct transfer t = posted[i].transfer;
			posted[i].request = 0;
			note("MPI_Wait", t.peer, t.tag, t.count, t.type, t.comm, NONE);
		}
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
	note_wait(*request);
	return PMPI_Wait(request, status);
}
