/* A stand-in for vmlinux with the symbols that perf looks for or, with MODULE, for a module. It is never run: the
 * simulator walks it, choosing conditional branches at random, except JO, where the scheduler decides. */
.file "kernel.S" /* or the linker names a temporary file in the symbol table */
#include "routine.inc"

.macro schedule_point
8:	testb $8, (%rbp)
	jo 9f
	call schedule
	jmp 8b
9:
.endm

.macro interrupt_entry name, handler
FUNCTION(\name)
	swapgs
	push %rdi
	call \handler
	jmp interrupt_return
END(\name)
.endm

	.text
#ifdef MODULE
	routine module_lookup
	routine module_ioctl, module_lookup, module_lookup
#else
	.globl _text, _stext, _etext
_text:
_stext:
	.skip 64, 0xcc

FUNCTION(entry_SYSCALL_64)
	swapgs
	mov %gs:0x10, %rsp
	push %rcx
	call do_syscall_64
	schedule_point
	pop %rcx
	swapgs
	sysretq
END(entry_SYSCALL_64)

FUNCTION(do_syscall_64)
	mov (%rsi, %rax, 8), %rax
	call *%rax
	call account_syscall
	ret
END(do_syscall_64)

/* It starts with a jump label, which can be patched to skip the first RET. */
FUNCTION(account_syscall)
	.byte 0x0f, 0x1f, 0x44, 0, 0
	ret
	call update_curr
	ret
END(account_syscall)

	interrupt_entry asm_sysvec_apic_timer_interrupt, hrtimer_interrupt
	interrupt_entry asm_exc_page_fault, handle_mm_fault

FUNCTION(ret_from_fork)
	call finish_task_switch
	jmp interrupt_return
END(ret_from_fork)

FUNCTION(interrupt_return)
	schedule_point
	pop %rdi
	swapgs
	iretq
END(interrupt_return)

FUNCTION(do_idle)
	nop
	schedule_point
	call intel_idle
	jmp do_idle
END(do_idle)

FUNCTION(intel_idle)
	monitor
	mwait
	ret
END(intel_idle)

FUNCTION(schedule)
	push %rbx
	call pick_next_task_fair
	call perf_trace_sched_switch
	call __perf_event_task_sched_out
	mov %rbx, %cr3
	call __switch_to_asm
	call finish_task_switch
	pop %rbx
	ret
END(schedule)

FUNCTION(__switch_to_asm)
	mov %rsp, (%rdi)
	mov (%rsi), %rsp
	jmp __switch_to
END(__switch_to_asm)

FUNCTION(finish_task_switch)
	call __perf_event_task_sched_in
	ret
END(finish_task_switch)

	routine __switch_to
	routine perf_trace_sched_switch
	routine __perf_event_task_sched_out, _raw_spin_lock
	routine __perf_event_task_sched_in, _raw_spin_lock
	routine pick_next_task_fair, update_curr, _raw_spin_lock
	routine hrtimer_interrupt, _raw_spin_lock, update_curr
	routine handle_mm_fault, kmem_cache_alloc, _raw_spin_lock, copy_user
	routine __x64_sys_call0, vfs_read
	routine __x64_sys_call1, kmem_cache_alloc, handle_mm_fault
	routine __x64_sys_call2, copy_user
	routine __x64_sys_call3
	routine vfs_read, _raw_spin_lock, copy_user, copy_user
	routine kmem_cache_alloc, _raw_spin_lock
	routine update_curr
	routine copy_user
	routine _raw_spin_lock
_etext:
#endif
	.section .note.GNU-stack, "", @progbits
