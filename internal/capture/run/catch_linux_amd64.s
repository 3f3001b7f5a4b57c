#include "textflag.h"

// handler(signal, info, context) does write(caughtPipe, info, 128).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL ·caughtPipe(SB), DI
	MOVL $128, DX
	MOVL $1, AX
	SYSCALL
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
