/* Hand-written x86-64 functions with no .size, one of them followed by code that has no name. */
	.text
	.globl main
main:
	nop
	nop
second:
	nop
	nop
	nop
	.cfi_startproc
	xor %eax, %eax
	ret
	.cfi_endproc

	.type sized, @function
sized:
	nop
label_inside:
	ret
	.size sized, . - sized

	.section .note.GNU-stack, "", @progbits
