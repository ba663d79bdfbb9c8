# An object for object_jit.c whose unwind rules count from the start of its code, as LuaJIT's do. x86-64.
        .text
        .globl exported_entry
        .type exported_entry, @function
exported_entry:
        sub $24, %rsp
        call *%rdi
        ud2
        .size exported_entry, . - exported_entry

        .section .eh_frame, "a"
cie:    .long fde - . - 4, 0
        .byte 1
        .string "zR"
        .byte 1, 0x78, 16       # alignments of code and data, and the return address column
        .byte 1, 0x23           # addresses are DW_EH_PE_textrel | DW_EH_PE_udata4
        .byte 0x0c, 7, 32       # the CFA is rsp + 32
        .byte 0x90, 1           # the return address is just below it
        .balign 8, 0
fde:    .long end - . - 4, . - cie, 0, 8
        .byte 0
        .balign 8, 0
end:    .long 0
