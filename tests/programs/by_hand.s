# x86-64 frames that no compiler makes. Each function calls the one that it is given.
    .macro function name
    .globl \name, \name\()_end
    .type \name, @function
\name:
    .endm

    .macro end_function name
    .size \name, . - \name
\name\()_end:
    int3
    .endm

    .text
function cfa_in_rbx
    .cfi_startproc
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register rbx
    sub $200, %rsp
    and $-64, %rsp
    call *%rdi
    mov %rbx, %rsp
    .cfi_def_cfa_register rsp
    pop %rbx
    .cfi_adjust_cfa_offset -8
    .cfi_restore rbx
    ret
    .cfi_endproc
end_function cfa_in_rbx

function cfa_on_stack
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register rax
    sub $200, %rsp
    and $-64, %rsp
    mov %rax, 16(%rsp)
    # DW_CFA_def_cfa_expression: DW_OP_breg7 16, DW_OP_deref, DW_OP_plus_uconst 8
    .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8
    call *%rdi
    mov 16(%rsp), %rsp
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
end_function cfa_on_stack

function cfa_by_branch
    .cfi_startproc
    sub $40, %rsp
    # rsp + (1 ? 6 * 8 : 0), as: breg7 0, lit1, bra +4, lit0, skip +3, lit6, lit8, mul, plus
    .cfi_escape 0x0f, 14, 0x77, 0, 0x31, 0x28, 4, 0, 0x30, 0x2f, 3, 0, 0x36, 0x38, 0x1e, 0x22
    call *%rdi
    add $40, %rsp
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
end_function cfa_by_branch

# The rest have no CFI, and run as well when copied elsewhere.
function bare_pushes
    push %rbp
    push %rbx
    push %r12
    sub $208, %rsp
    mov $1, %ebp
    call *%rdi
    add $208, %rsp
    pop %r12
    pop %rbx
    pop %rbp
    ret
end_function bare_pushes

function bare_aligned
    push %rbp
    mov %rsp, %rbp
    sub $200, %rsp
    and $-64, %rsp
    call *%rdi
    leave
    ret
end_function bare_aligned

# Its frame pointer is its caller's, and would hide that caller.
function bare_branches
    sub $104, %rsp
    movl $2, (%rsp)
1:  call *%rdi
    jmp 3f
2:  add $104, %rsp
    ret
3:  decl (%rsp)
    jnz 2b
    ud2
end_function bare_branches

# Only its beginning tells the size of its frame.
function bare_endless
    push %rbx
    sub $96, %rsp
    mov %rdi, %rbx
1:  call *%rbx
    jmp 1b
end_function bare_endless

# Runs the function on the stack that ends at the second argument, with a null return address.
function switch_stack
    lea -16(%rsi), %rsp
    xor %ebp, %ebp
    push %rbp
    jmp *%rdi
end_function switch_stack

    .section .note.GNU-stack, "", @progbits
