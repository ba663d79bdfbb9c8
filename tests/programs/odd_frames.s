# x86-64 functions that stay at an instruction where a walk is easily misled.
        .intel_syntax noprefix
        .text

        .macro function name
        .globl \name
        .type \name, @function
\name:
        .endm

        .macro end name
        .size \name, . - \name
        .endm

        .macro announce
        lock inc qword ptr [rip + resting_count]
        .endm

# Waits, and seems to go on afterwards.
        .macro stay
        announce
1:      mov eax, 34 # pause
        syscall
        test eax, eax
        js 1b
        .endm

# One rule for the whole function, as an interpreter has. It does not hold yet.
function before_prologue
        .cfi_startproc
        .cfi_def_cfa_offset 48
        stay
        sub rsp, 40
        add rsp, 40
        ret
        .cfi_endproc
end before_prologue

# Deeper than its one rule says, with no way out that can be followed.
function below_frame
        .cfi_startproc
        .cfi_def_cfa_offset 16
        lea rax, [rip + 2f]
        push 0
        push 0
        push 0
        jmp rax
2:      stay
        mov rsp, rbx
        jmp [rbx]
        .cfi_endproc
end below_frame

# Inside a larger symbol, as a runtime's stubs are. It saves and reloads its own frame pointer.
function stubs
        jmp rax
        .globl reloading_stub
reloading_stub:
        stay
        push rbp
        mov rbp, rsp
        sub rsp, 32
        mov [rsp + 8], rbp
        mov rbp, [rsp + 8]
        leave
        ret
end stubs

# Its way out leaves the frame pointer to other code.
function strands_record
        push rbp
        mov rbp, rsp
        stay
        add rsp, 8
        ret
end strands_record

# It has no symbol and no way out, and inside its prologue lie bytes that read as a return.
function unnamed
        jmp 3f
end unnamed
        .p2align 4
3:      push rbx
        mov rbx, rax # ends in 0xc3
        push rbp
        stay
        ud2

# A signal handler that stays where the kernel shows a thread inside sigreturn.
function enter_sigreturn
        add rsp, 8
        announce
        jmp 1f
end enter_sigreturn
function trampoline
        mov eax, 15
        syscall
1:      jmp 1b
end trampoline

# Stays where a new thread begins, under its creator's CFI.
function newborn
        .cfi_startproc
        announce
        xor eax, eax
        jmp 1f
        mov eax, 56 # clone
        syscall
1:      jmp 1b
        .cfi_endproc
end newborn

        .section .note.GNU-stack, "", @progbits
