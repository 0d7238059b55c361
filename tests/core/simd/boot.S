/* Runs check.c on a bare x86-64 CPU in Bochs, with no BIOS, kernel or libc.
 *
 * The CPU arrives at `_start` in real mode, with zeroed memory. There are no exception handlers,
 * so any fault stops the emulator.
 */
    .set PML4, 0x1000                   /* the page tables, from the root down */
    .set PDPT, 0x2000
    .set DIRECTORY, 0x3000
    .set PAGES, 0x4000
    .set PAGE, 0x1000
    .set TABLES, 2                      /* of 2 MB each */
    .set WRITABLE, 3                    /* and present */
    .set STACK, 0xa0000                 /* the top of low memory */

    .section .boot, "ax"
    .code16
    .globl _start
_start:
    movl $PDPT + WRITABLE, PML4
    movl $DIRECTORY + WRITABLE, PDPT
    movl $PAGES + WRITABLE, DIRECTORY
    movl $PAGES + PAGE + WRITABLE, DIRECTORY + 8
    mov $PAGES, %di                     /* map every page to itself */
    mov $WRITABLE, %eax
1:  mov %eax, (%di)
    add $PAGE, %eax
    add $8, %di
    cmp $PAGES + TABLES * PAGE, %di
    jne 1b

    mov $PML4, %eax
    mov %eax, %cr3
    mov $1 << 5 | 1 << 9 | 1 << 18, %eax  /* PAE, SSE, XSAVE */
    mov %eax, %cr4
    mov $0xc0000080, %ecx               /* EFER: long mode */
    mov $1 << 8, %eax
    xor %edx, %edx
    wrmsr
    mov $1 << 31 | 1, %eax              /* paging, protection */
    mov %eax, %cr0
    lgdt gdt
    ljmp $8, $long_mode

gdt:
    .word 15                            /* the unused first descriptor holds the table's extent */
    .long gdt
    .word 0
    .quad 0x00209a0000000000            /* 64-bit code */

    .code64
long_mode:
    mov $STACK, %esp
    xor %ecx, %ecx
    mov $0xe7, %eax                     /* XCR0: the x87, SSE, AVX and AVX-512 registers */
    xsetbv
    call __cpu_indicator_init           /* libgcc's constructor, for __builtin_cpu_supports */
    call main

    .globl _exit, write, mprotect, strlen, bcmp, memcmp, memcpy, memmove, memset
_exit:
    ud2

write:                                  /* Bochs prints what goes to this port */
    mov %rdx, %rax
    mov %rdx, %rcx
    mov $0xe9, %dx
    rep outsb
    ret

mprotect:                               /* to PROT_NONE, whatever is asked */
    shr $12, %rdi
    lea PAGES(, %rdi, 8), %rdi
    shr $12, %rsi
    mov %rsi, %rcx
    xor %eax, %eax
    rep stosq
    mov %cr3, %rcx                      /* flush the TLB */
    mov %rcx, %cr3
    ret

strlen:
    mov $-1, %rax
1:  inc %rax
    cmpb $0, (%rdi, %rax)
    jne 1b
    ret

bcmp:
memcmp:                                 /* says only whether they differ */
    mov %rdx, %rcx
    xor %eax, %eax
    repe cmpsb
    setne %al
    ret

memcpy:
memmove:                                /* only ever called to move down */
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

memset:
    xchg %rdi, %rsi
    mov %edi, %eax
    mov %rsi, %rdi
    mov %rdx, %rcx
    rep stosb
    mov %rsi, %rax
    ret

    .section .note.GNU-stack, ""
