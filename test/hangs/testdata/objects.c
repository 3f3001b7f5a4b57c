// Four ranks make communicators and requests of many kinds, write down what they are, and sleep.
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGE = 1 << 18, MANY = 4200 };

static FILE *truth;
static int me;
static double buffer[LARGE];
static MPI_Comm comms[64];
static int ncomms;

#define HANDLE(h) (sizeof(h) == 4 ? (unsigned long)(uint32_t)(uintptr_t)(h) : (unsigned long)(uintptr_t)(h))

static int peers(MPI_Comm comm) {
	int inter, size;
	MPI_Comm_test_inter(comm, &inter);
	(inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &size);
	return size;
}

static MPI_Comm keep(const char *name, MPI_Comm comm) {
	if (comm == MPI_COMM_NULL) return comm;
	int inter;
	MPI_Group group, world;
	MPI_Comm_test_inter(comm, &inter);
	(inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
	MPI_Comm_group(MPI_COMM_WORLD, &world);
	fprintf(truth, "{\"Comm\":{\"Name\":\"%s\",\"Handle\":%lu,\"Fortran\":%d,\"Inter\":%s,\"Peers\":[", name, HANDLE(comm),
		MPI_Comm_c2f(comm), inter ? "true" : "false");
	for (int i = 0, rank; i < peers(comm); i++) {
		MPI_Group_translate_ranks(group, 1, &i, world, &rank);
		fprintf(truth, "%s%d", i ? "," : "", rank);
	}
	fprintf(truth, "]}}\n");
	return comms[ncomms++] = comm;
}

static MPI_Comm split(const char *name, MPI_Comm parent, int color, int key) {
	MPI_Comm comm;
	MPI_Comm_split(parent, color, key, &comm);
	return keep(name, comm);
}

static void make_communicators(void) {
	MPI_Comm comm;
	keep("world", MPI_COMM_WORLD);
	keep("self", MPI_COMM_SELF);
	// After this, the ranks give one communicator different handles.
	for (int i = 0; i < me; i++) MPI_Comm_dup(MPI_COMM_SELF, &comm);
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	keep("dup", comm);
	MPI_Comm parity = split("parity", MPI_COMM_WORLD, me % 2, me);
	split("halves", MPI_COMM_WORLD, me / 2, me);
	split("reversed", MPI_COMM_WORLD, 0, -me);
	split("blocks", MPI_COMM_WORLD, me == 2, me);
	MPI_Comm shuffled = split("shuffled", MPI_COMM_WORLD, 0, (int[]){2, 0, 3, 1}[me]);
	split("tail", shuffled, me == 1, (int[]){2, 0, 3, 1}[me]);
	MPI_Intercomm_create(parity, 0, MPI_COMM_WORLD, 1 - me % 2, 5, &comm);
	keep("inter", comm);
	// These fill the static pool of MPICH and the first block on its heap.
	for (int i = 0; i < 1040; i++) MPI_Comm_dup(MPI_COMM_SELF, &comm);
	keep("late-self", comm);
	MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){1, 1}, 0, &comm);
	MPI_Cart_sub(keep("cart", comm), (int[]){1, 0}, &comm);
	keep("column", comm);
}

static void note_type(const char *name, MPI_Datatype type) {
	if (type != MPI_DATATYPE_NULL)
		fprintf(truth, "{\"Type\":{\"Name\":\"%s\",\"Handle\":%lu,\"Fortran\":%d}}\n", name, HANDLE(type), MPI_Type_c2f(type));
}

#define T(type) note_type(#type, type);

static void note_types(void) {
	T(MPI_2DOUBLE_PRECISION) T(MPI_2INT) T(MPI_2INTEGER) T(MPI_2REAL) T(MPI_AINT) T(MPI_BYTE) T(MPI_CHAR) T(MPI_CHARACTER)
	T(MPI_COMPLEX) T(MPI_COMPLEX16) T(MPI_COMPLEX32) T(MPI_COMPLEX8) T(MPI_COUNT) T(MPI_CXX_BOOL) T(MPI_CXX_DOUBLE_COMPLEX)
	T(MPI_CXX_FLOAT_COMPLEX) T(MPI_CXX_LONG_DOUBLE_COMPLEX) T(MPI_C_BOOL) T(MPI_C_DOUBLE_COMPLEX) T(MPI_C_FLOAT_COMPLEX)
	T(MPI_C_LONG_DOUBLE_COMPLEX) T(MPI_DOUBLE) T(MPI_DOUBLE_COMPLEX) T(MPI_DOUBLE_INT) T(MPI_DOUBLE_PRECISION) T(MPI_FLOAT)
	T(MPI_FLOAT_INT) T(MPI_INT) T(MPI_INT16_T) T(MPI_INT32_T) T(MPI_INT64_T) T(MPI_INT8_T) T(MPI_INTEGER) T(MPI_INTEGER1)
	T(MPI_INTEGER2) T(MPI_INTEGER4) T(MPI_INTEGER8) T(MPI_LOGICAL)
	T(MPI_LONG) T(MPI_LONG_DOUBLE) T(MPI_LONG_DOUBLE_INT) T(MPI_LONG_INT) T(MPI_LONG_LONG_INT) T(MPI_OFFSET)
	T(MPI_PACKED) T(MPI_REAL) T(MPI_REAL16) T(MPI_REAL4) T(MPI_REAL8) T(MPI_SHORT) T(MPI_SHORT_INT) T(MPI_SIGNED_CHAR)
	T(MPI_UINT16_T) T(MPI_UINT32_T) T(MPI_UINT64_T) T(MPI_UINT8_T) T(MPI_UNSIGNED) T(MPI_UNSIGNED_CHAR) T(MPI_UNSIGNED_LONG)
	T(MPI_UNSIGNED_LONG_LONG) T(MPI_UNSIGNED_SHORT) T(MPI_WCHAR)
}

struct operation {
	const char *what;
	MPI_Comm comm;
	int peer, tag, count;
	MPI_Datatype type;
};

// An empty kind means that the request has finished.
static void note(const char *kind, struct operation o, MPI_Request request) {
	char type[MPI_MAX_OBJECT_NAME];
	int length;
	MPI_Type_get_name(o.type, type, &length);
	fprintf(truth, "{\"Request\":{\"What\":\"%s\",\"Kind\":\"%s\",\"Handle\":%lu,\"Fortran\":%d,\"Comm\":%lu,"
		"\"Peer\":%d,\"Tag\":%d,\"Count\":%d,\"Datatype\":\"%s\"}}\n", o.what, kind, HANDLE(request), MPI_Request_c2f(request),
		HANDLE(o.comm), o.peer == MPI_ANY_SOURCE ? -1 : o.peer, o.tag == MPI_ANY_TAG ? -1 : o.tag, o.count, type);
}

static void receive(struct operation o) {
	MPI_Request request;
	MPI_Irecv(buffer, o.count, o.type, o.peer, o.tag, o.comm, &request);
	note(o.peer == MPI_PROC_NULL ? "" : "receive", o, request);
}

static void send(struct operation o) {
	MPI_Request request;
	(o.count == LARGE ? MPI_Isend : MPI_Issend)(buffer, o.count, o.type, o.peer, o.tag, o.comm, &request);
	int done;
	MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
	note(done ? "" : "send", o, request);
}

static void persistent(struct operation o, int sends, int start) {
	MPI_Request request;
	if (sends) MPI_Ssend_init(buffer, o.count, o.type, o.peer, o.tag, o.comm, &request);
	else MPI_Recv_init(buffer, o.count, o.type, o.peer, o.tag, o.comm, &request);
	if (start) MPI_Start(&request);
	note(!start ? "" : sends ? "send" : "receive", o, request);
}

// Libraries reuse requests, so old values must be there to mislead a reader.
static void exchange(MPI_Comm comm) {
	MPI_Request requests[32];
	int n = 0;
	for (int peer = 0; peer < peers(comm); peer++)
		for (int tag = 900; tag < 903; tag++) {
			MPI_Irecv(buffer + 1 + n, 1, MPI_FLOAT, peer, tag, comm, &requests[n]);
			MPI_Isend(buffer, 1, MPI_FLOAT, peer, tag, comm, &requests[n + 1]);
			n += 2;
		}
	MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

static void make_requests(void) {
	MPI_Datatype vector;
	MPI_Type_vector(3, 1, 2, MPI_INT, &vector);
	MPI_Type_commit(&vector);
	note_type("", vector);
	int tag = 0, left = (me + 3) % 4, right = (me + 1) % 4, done = 0;
	MPI_Comm world = MPI_COMM_WORLD, dup = comms[2], reversed = comms[5];
	exchange(world);
	exchange(dup);

	MPI_Request request;
	MPI_Irecv(buffer, 1, MPI_INT, left, 950, world, &request);
	MPI_Send(&me, 1, MPI_INT, right, 950, world);
	while (!done) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
	note("", (struct operation){"complete", world, left, 950, 1, MPI_INT}, request);
	note("", (struct operation){"null", world, 0, 0, 0, MPI_INT}, MPI_REQUEST_NULL);
	receive((struct operation){"no peer", world, MPI_PROC_NULL, 1, 1, MPI_INT});

	for (int peer = 0; peer < 4; peer++) {
		receive((struct operation){"receive", world, peer, 0, 0, MPI_BYTE});
		receive((struct operation){"receive", world, peer, 32767, LARGE, MPI_DOUBLE});
		receive((struct operation){"derived", world, peer, ++tag, 2, vector});
		receive((struct operation){"any tag", reversed, peer, MPI_ANY_TAG, 5, MPI_CHAR});
		persistent((struct operation){"persistent", dup, peer, ++tag, 7, MPI_LONG}, 0, 1);
		persistent((struct operation){"inactive", dup, peer, ++tag, 7, MPI_LONG}, 0, 0);
		persistent((struct operation){"persistent send", dup, peer, 1000 + peer, 7, MPI_LONG}, 1, 1);
		send((struct operation){"send", world, peer, 1100 + peer, 3, MPI_INT});
		send((struct operation){"large send", dup, peer, 1200 + peer, LARGE, MPI_DOUBLE});
	}
	for (int i = 0; i < ncomms; i++) {
		for (int peer = 0; peer < peers(comms[i]); peer++) receive((struct operation){"receive", comms[i], peer, ++tag, i + 1, MPI_INT});
		receive((struct operation){"any source", comms[i], MPI_ANY_SOURCE, ++tag, 9, MPI_DOUBLE});
	}
	receive((struct operation){"any source", reversed, MPI_ANY_SOURCE, MPI_ANY_TAG, 1, MPI_SHORT});
	if (me != 1) {
		MPI_Ibarrier(dup, &request);
		note("collective", (struct operation){"collective", dup, 0, 0, 0, MPI_INT}, request);
	}
	for (int i = 0; i < MANY; i++) {
		if (i % 600 == 599) receive((struct operation){"many", world, i % 4, 2000 + i, 1, MPI_INT});
		else MPI_Recv_init(buffer, 1, MPI_INT, 0, 0, world, &request);
	}
}

static void announce(const char *what) {
	char name[32];
	snprintf(name, sizeof name, "%s.%d", what, me);
	fclose(fopen(name, "w"));
}

// The library goes on working meanwhile.
static void await(const char *what, int rank) {
	char name[32];
	snprintf(name, sizeof name, "%s.%d", what, rank);
	for (int flag, after = 0; after < 200; after += !access(name, F_OK)) MPI_Iprobe(MPI_ANY_SOURCE, 999, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

// The odd ranks begin large messages and then leave MPI, so that their receives are matched and may never end.
static void half_send(void) {
	MPI_Request requests[4];
	struct operation operations[4];
	for (int i = 0; i < 4; i++) {
		struct operation o = operations[i] = (struct operation){"matched", comms[2], i % 2 * 2 + !(me % 2), 1300 + i / 2, LARGE, MPI_DOUBLE};
		if (me % 2) MPI_Isend(buffer, LARGE - 8, o.type, o.peer, o.tag, o.comm, &requests[i]);
		else MPI_Irecv(buffer, o.count, o.type, o.peer, o.tag, o.comm, &requests[i]);
		if (me % 2 == 0 && i == 1) await("done", 1), await("done", 3);
	}
	if (me % 2) return;
	await("done", 1);
	int done[4];
	for (int round = 0; round < 2; round++)
		for (int i = 0; i < 4; i++) MPI_Request_get_status(requests[i], &done[i], MPI_STATUS_IGNORE);
	for (int i = 0; i < 4; i++) note(done[i] ? "" : "receive", operations[i], requests[i]);
}

int main(int argc, char **argv) {
	alarm(90); // a library that hangs must not spin for ever
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	char name[32];
	snprintf(name, sizeof name, "truth.%d", me);
	truth = fopen(name, "w");
	note_types();
	make_communicators();
	make_requests();
	MPI_Barrier(MPI_COMM_WORLD);
	// A rank that slept at once could hold back what another needs to leave the barrier.
	announce("passed");
	for (int rank = 0; rank < 4; rank++) await("passed", rank);
	half_send();
	fprintf(truth, "{\"PID\":%d}\n", getpid());
	fclose(truth);
	announce("done");
	alarm(0);
	for (;;) pause();
}
