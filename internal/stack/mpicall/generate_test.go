//go:build linux && amd64

package mpicall

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// prelude has an MPI_Send that only stops for the test, and helpers that change what they can reach.
const prelude = `
#include <setjmp.h>
#define SEPARATE __attribute__((noinline))
struct state { int a, b; short c; long d; int list[8]; } shared, *heap = &shared;
int global, *kept = &global;
static jmp_buf back;
__asm__(".text\n.globl MPI_Send\n.type MPI_Send,@function\nMPI_Send: .cfi_startproc\nint3\nret\n.cfi_endproc\n.size MPI_Send,.-MPI_Send");
int MPI_Send(int, int, int, int, int, int);
SEPARATE int noise(int n) { __asm__ volatile("" ::: "memory"); *kept += 3; global ^= n; heap->b++; return n * 1103515245 + 12345 >> 8; }
SEPARATE void change(struct state *s) { s->b += 11; s->list[s->a & 7] ^= 5; s->a++; }
SEPARATE void leave(int n) { if (n & 1) longjmp(back, 1); }
SEPARATE void forward(int a, int b, struct state *s) { MPI_Send(b, a, s->a, s->list[a & 7], a + 1, global); }
SEPARATE void meddle(int a, int b, struct state *s) { s->a++, s->b++, global++; MPI_Send(a, b, 1, 2, 3, 4); noise(0); }
`

type generator struct {
	*rand.Rand
	strings.Builder
}

// generate returns a C program whose functions compute arguments in random ways, and pass them to MPI_Send.
func generate(seed uint64, functions int) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.WriteString(prelude)
	for n := range functions {
		g.printf("SEPARATE int f%d(int p, int q, int r, int s, int t, int u, int v, int w) {\n", n)
		g.printf("int x = 1, y = 2, z = p; struct state local = {q, r};\n")
		switch g.IntN(10) {
		case 0:
			g.printf("volatile int again = 4; if (!setjmp(back)) { again = q; leave(p); } MPI_Send(again, 0, 0, 0, 0, 0);\n")
		case 1:
			g.printf("struct state many[(p & 3) + 1]; many[0] = local; change(many); x = many[0].b;\n")
		case 2:
			g.printf("_Alignas(64) struct state aligned = local; change(&aligned); x = aligned.a;\n")
		}
		g.statements(3)
		g.printf("kept = &global; return %s;\n}\n", g.expression())
	}
	g.printf("int main(void) { for (int n = 0; n < 3; n++) {\n")
	for n := range functions {
		g.printf("f%d(noise(n), noise(global), n, global, 5, heap->b, noise(7), n + 100);\n", n)
	}
	g.printf("} }\n")
	return g.String()
}

func (g *generator) printf(format string, args ...any) { fmt.Fprintf(g, format, args...) }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) variable() string {
	return g.pick("p", "q", "r", "s", "t", "u", "v", "w", "x", "y", "z", "local.a", "local.b", "local.c", "local.list[p & 7]", "local.list[2]",
		"global", "heap->a", "heap->b", "heap->d", "heap->list[q & 7]")
}

func (g *generator) expression() string {
	a, b, n := g.variable(), g.variable(), fmt.Sprint(g.IntN(200)-100)
	return g.pick(a, a, a, n, a+" + "+n, a+" "+g.pick("+", "-", "*", "^", "&", "|", "<", ">=", "!=")+" "+b, a+" % 7", a+" % ("+b+" & 63 | 1)", a+" / 2", "-"+a, "!"+a, "(unsigned)"+a+" >> 2", "("+a+" % 2 ? "+b+" + 1 : "+b+" - 1)",
		"(char)"+a, a+" << 3", "("+a+" > 0 ? "+b+" : "+n+")")
}

func (g *generator) statements(depth int) {
	for range 1 + g.IntN(2+depth) {
		switch choice := g.IntN(9 + min(depth, 1)*4); choice {
		case 0, 1:
			g.printf("%s = %s;\n", g.variable(), g.expression())
		case 2:
			g.printf("{ int n = noise(%s); %s = n; }\n", g.expression(), g.variable())
		case 3:
			g.printf("%s;\n", g.pick("change(&local)", "change(heap)", "kept = &local.b", "kept = &y", "*kept = 6"))
		case 4:
			g.printf("%s(%s, %s, %s);\n", g.pick("forward", "meddle"), g.expression(), g.expression(), g.pick("&local", "heap"))
		case 5, 6, 7, 8:
			g.printf("MPI_Send(%s, %s, %s, %s, %s, %s);\n", g.expression(), g.expression(), g.expression(), g.expression(), g.expression(), g.expression())
		case 9, 10:
			g.printf("if (%s & 2) {\n", g.variable())
			g.statements(depth - 1)
			g.printf("} else {\n")
			g.statements(0)
			g.printf("}\n")
		case 11:
			g.printf("for (int i = %s & 1; i < 3; i++) {\n", g.variable())
			g.statements(depth - 1)
			g.printf("z += i; }\n")
		default:
			g.printf("switch (%s & 7) {\n", g.variable())
			for n := range 6 {
				g.printf("case %d: %s = %s; %s\n", n, g.variable(), g.expression(), g.pick("break;", "", "noise(1);"))
			}
			g.printf("}\n")
		}
	}
}
