#include "textflag.h"

// handler(signal, info, context) does write(caughtPipe, info, 128).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVW ·caughtPipe(SB), R0
	MOVD $128, R2
	MOVD $64, R8
	SVC
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
