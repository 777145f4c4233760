/* Stand-ins for what surrounds a guest, which are walked as kernel.S is: with HOST the host's kernel, with HYPERVISOR its
 * process, and otherwise a program of the guest, of which SECOND makes another. Both kernels lie at one address, and so
 * do all three programs, so code from the wrong side never fits. */
.file "kvm.S"
#include "routine.inc"

	.text
#if defined(HOST)
	.globl _text, _stext, _etext
_text:
_stext:
	.skip 48, 0xcc

FUNCTION(entry_SYSCALL_64)
	swapgs
	call vcpu_run
	swapgs
	sysretq
END(entry_SYSCALL_64)

FUNCTION(vcpu_run)
1:	call vmx_vcpu_run
	call vmx_handle_exit
	call cond_resched
	test %eax, %eax
	jnz 1b
	ret
END(vcpu_run)

FUNCTION(vmx_vcpu_run)
	vmptrld (%rdi)
	call vmx_vmenter
	ret
END(vmx_vcpu_run)

FUNCTION(vmx_vmenter)
	nop
	vmresume
	ud2
END(vmx_vmenter)

/* The processor goes on here after an exit, with the stack of the entry. */
FUNCTION(vmx_vmexit)
	nop
	ret
END(vmx_vmexit)

	routine vmx_handle_exit, kvm_emulate_cpuid, handle_ept_violation
	routine handle_ept_violation, kvm_mmu_page_fault
	routine kvm_emulate_cpuid
	routine kvm_mmu_page_fault
	routine cond_resched
_etext:
#else

FUNCTION(_start)
	call main_loop
	jmp _start
END(_start)

#if defined(HYPERVISOR)
FUNCTION(main_loop)
	syscall
	call handle_io
	ret
END(main_loop)

FUNCTION(guest_code)
	call guest_work
	cpuid
	jmp guest_code
END(guest_code)

	routine handle_io
	routine guest_work, guest_check, guest_check
	routine guest_check
#elif defined(SECOND)
FUNCTION(main_loop)
	call compress
	syscall
	ret
END(main_loop)

	routine compress, find_match, emit
	routine find_match
	routine emit
#else
FUNCTION(main_loop)
	cpuid
	syscall
	call serve
	call serve
	ret
END(main_loop)

	routine parse
	routine serve, parse, reply
	routine reply, parse
#endif
#endif
	.section .note.GNU-stack, "", @progbits
