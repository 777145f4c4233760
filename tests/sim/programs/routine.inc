/* Functions for programs that are never run, but walked at random. */
#ifdef MODULE /* local symbols need no relocation */
#define FUNCTION(name) .p2align 4; .type name, @function; name:
#else
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name:
#endif
#define END(name) .size name, . - name

.macro routine name, callees:vararg
FUNCTION(\name)
	push %rbx
	mov 8(%rdi), %rbx
1:	add $8, %rbx
	test $1, %bl
	jz 2f
	xor %rbx, %rax
2:	cmp %rbx, %rsi
	ja 1b
	.ifnb \callees
	.irp callee, \callees
	test %eax, %eax
	jnz 3f
	call \callee
3:
	.endr
	.endif
	pop %rbx
	ret
END(\name)
.endm
