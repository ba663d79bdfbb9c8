/* Zydis, set up for x86-64 or i386. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

/* Decodes the first instruction of code. operands has room for ZYDIS_MAX_OPERAND_COUNT. */
static inline bool x86_run_zydis(const struct arch *arch, struct cursor code,
                                 ZydisDecodedInstruction *instruction, ZydisDecodedOperand *operands)
{
    const bool is_64 = arch->word_bytes == 8;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                     is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, cursor_here(&code), cursor_left(&code), instruction, operands));
}
