#include "containment/kernel.h"

// A system call may change only rax, rcx and r11, and the 128 bytes below the
// stack pointer are the caller's.
asm(R"(
  .pushsection .text
  .macro entry name
    .globl \name
    .hidden \name
    \name:
  .endm

entry faux_exempt_begin
entry FauxEnterKernel
  .cfi_startproc
  mov %rdi, %rax
  mov %rsi, %r11
  mov (%r11), %rdi
  mov 8(%r11), %rsi
  mov 16(%r11), %rdx
  mov 24(%r11), %r10
  mov 32(%r11), %r8
  mov 40(%r11), %r9
  syscall
  ret
  .cfi_endproc

entry faux_resume
  lea -128(%rsp), %rsp
  push %rcx
  .cfi_startproc
  .cfi_def_cfa %rsp, 136
  .cfi_offset %rip, -136
  syscall
1:
  pop %rcx
  .cfi_endproc
  lea 128(%rsp), %rsp
  jmp *%rcx

entry faux_resume_clone
  lea -128(%rsp), %rsp
  push %rcx
  syscall
  test %rax, %rax
  jnz 1b
  lea -16(%rsp), %rsp
  .irp saved, rbx, rdi, rsi, rdx, r8, r9, r10
    push %\saved
  .endr
  mov %rsp, %rbx
  lea 56(%rsp), %rdi
  and $-16, %rsp
  call FauxStartTask
  mov %rbx, %rsp
  .irp saved, r10, r9, r8, rdx, rsi, rdi, rbx
    pop %\saved
  .endr
  xor %eax, %eax
  pop %rcx
  ret

entry faux_return_from_signal
  mov $15, %rax
  syscall
  ud2
entry faux_exempt_end
  .popsection
)");
