/* What instructions do to the flow of control and to a frame, on each architecture. */
#include "arch/instruction.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "unit.h"

#define ADDR 0x10000

static void print_effect(FILE *out, const struct arch *arch, const struct effect *effect)
{
    const char *reg = effect->reg == NO_REGISTER ? "?" : arch->registers[effect->reg].name;
    const char *base = arch->registers[effect->base].name;
    if (effect->kind == EFFECT_STORE)
        fprintf(out, " [%s%+" PRId64 "]=%s", base, effect->offset, reg);
    else if (effect->kind == EFFECT_LOAD)
        fprintf(out, " %s=[%s%+" PRId64 "]", reg, base, effect->offset);
    else
        fprintf(out, " %s=%s%+" PRId64, reg, base, effect->offset);
}

static void assert_means(const struct arch *arch, const void *code, size_t size, const char *meaning)
{
    static const char *const flows[] = {
        [FLOW_NEXT] = "next",     [FLOW_CALL] = "call",     [FLOW_JUMP] = "jump",
        [FLOW_BRANCH] = "branch", [FLOW_RETURN] = "return", [FLOW_SYSTEM_CALL] = "syscall",
        [FLOW_TRAP] = "trap",
    };
    struct instruction instruction;
    assert_true(arch->decode(arch, cursor_over(code, size), ADDR, &instruction));
    assert_int_equal(instruction.size, size);
    char text[200];
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    fputs(flows[instruction.flow], out);
    if (instruction.target_kind == TARGET_REGISTER)
        fprintf(out, " %s", arch->registers[instruction.target].name);
    else if (instruction.target_kind != TARGET_COMPUTED)
        fprintf(out, " %s%+" PRId64, instruction.target_kind == TARGET_SLOT ? "*" : "",
                (int64_t)(instruction.target - ADDR));
    for (int i = 0; i < instruction.effect_count; i++)
        print_effect(out, arch, &instruction.effects[i]);
    for (int reg = 0; reg < arch->register_count; reg++)
        if (instruction.clobbered & REGISTER_BIT(reg))
            fprintf(out, " %s=?", arch->registers[reg].name);
    fclose(out);
    assert_string_equal(text, meaning);
}

#define X86_64(code, meaning) assert_means(&arch_x86_64, code, sizeof(code) - 1, meaning)
#define I386(code, meaning) assert_means(&arch_i386, code, sizeof(code) - 1, meaning)
#define AARCH64(word, meaning) assert_means(&arch_aarch64, &(uint32_t){word}, 4, meaning)

TEST(x86_64_frames_are_built_and_taken_down)
{
    X86_64("\x55", "next [rsp-8]=rbp rsp=rsp-8");
    X86_64("\x6a\x01", "next [rsp-8]=? rsp=rsp-8");
    X86_64("\x41\x5c", "next r12=[rsp+0] rsp=rsp+8");
    X86_64("\x48\x89\xe5", "next rbp=rsp+0");
    X86_64("\x48\x83\xc4\x80", "next rsp=rsp-128");
    X86_64("\x48\x8d\x65\xf0", "next rsp=rbp-16");
    X86_64("\x48\x89\x5c\x24\x08", "next [rsp+8]=rbx");
    X86_64("\xc9", "next rsp=rbp+0 rbp=[rsp+0] rsp=rsp+8");
}

TEST(x86_64_changes_that_cannot_be_followed_lose_the_register)
{
    X86_64("\x48\x29\xc4", "next rsp=?");       /* sub %rax, %rsp */
    X86_64("\x89\xe5", "next rbp=?");           /* mov %esp, %ebp */
    X86_64("\x48\x87\xdd", "next rbx=? rbp=?"); /* xchg %rbx, %rbp */
    X86_64("\x64\x48\x8b\x18", "next rbx=?");   /* mov %fs:(%rax), %rbx */
    X86_64("\x48\x8b\x1c\xc4", "next rbx=?");   /* mov (%rsp,%rax,8), %rbx */
}

TEST(x86_64_transfers_have_their_targets)
{
    X86_64("\xe8\x10\x00\x00\x00", "call +21");
    X86_64("\x41\xff\xd3", "call r11");
    X86_64("\xff\x50\x08", "call");
    X86_64("\xff\x25\x00\x01\x00\x00", "jump *+262");
    X86_64("\x75\xfc", "branch -2");
    X86_64("\xf3\xc3", "return");
    X86_64("\x0f\x0b", "trap");
}

TEST(i386_has_its_own_words_and_register_numbers)
{
    I386("\x55", "next [esp-4]=ebp esp=esp-4");
    I386("\x89\xe5", "next ebp=esp+0");
    I386("\x8d\x61\xfc", "next esp=ecx-4");
    I386("\xff\x15\x08\x00\x01\x00", "call *+8");
    I386("\xcd\x80", "syscall eax=?");
}

TEST(aarch64_frames_and_transfers_are_understood)
{
    AARCH64(0xa9be7bfd, "next [sp-32]=x29 [sp-24]=x30 sp=sp-32");
    AARCH64(0xa8c27bfd, "next x29=[sp+0] x30=[sp+8] sp=sp+32");
    AARCH64(0xf81f0ffe, "next [sp-16]=x30 sp=sp-16");
    AARCH64(0xf9400bf3, "next x19=[sp+16]");
    AARCH64(0x6dbe27e8, "next sp=sp-32"); /* stp d8, d9, [sp, #-32]! */
    AARCH64(0x910003fd, "next x29=sp+0");
    AARCH64(0xcb2063ff, "next sp=?"); /* sub sp, sp, x0 */
    AARCH64(0xd503233f, "next");      /* paciasp */
    AARCH64(0xd63f0060, "call x3");
    AARCH64(0xb4ffffc0, "branch -8");
    AARCH64(0xd65f03c0, "return x30");
    AARCH64(0xd65f0bff, "return x30"); /* retaa */
    AARCH64(0xd4200000, "trap");
}

TEST(random_frame_sizes_and_call_distances_come_back)
{
    struct dice dice = {{1}};
    for (int round = 0; round < 2000; round++) {
        char meaning[64];
        const int32_t amount = (int32_t)dice_below(&dice, 1 << 26) - (1 << 25);
        uint8_t sub[7] = {0x48, 0x81, 0xec};
        memcpy(sub + 3, &amount, sizeof amount);
        snprintf(meaning, sizeof meaning, "next rsp=rsp%+d", -amount);
        assert_means(&arch_x86_64, sub, sizeof sub, meaning);
        snprintf(meaning, sizeof meaning, "next esp=esp%+d", -amount);
        assert_means(&arch_i386, sub + 1, sizeof sub - 1, meaning);

        snprintf(meaning, sizeof meaning, "call %+d", amount * 4);
        AARCH64(0x94000000 | (amount & 0x3ffffff), meaning);
        const int constant = amount & 0xfff, is_shifted = round % 2;
        snprintf(meaning, sizeof meaning, "next sp=sp%+d", -(constant << 12 * is_shifted));
        AARCH64(0xd10003ff | is_shifted << 22 | constant << 10, meaning);
    }
}

static void assert_is_in_bounds(const struct arch *arch, const struct instruction *instruction)
{
    assert_true(instruction->effect_count <= INSTRUCTION_MAX_EFFECTS);
    assert_int_equal(instruction->clobbered >> arch->register_count, 0);
    assert_true(instruction->target_kind != TARGET_REGISTER ||
                instruction->target < (uint64_t)arch->register_count);
    for (int i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        assert_in_range(effect->base, 0, arch->register_count - 1);
        if (effect->kind != EFFECT_STORE || effect->reg != NO_REGISTER)
            assert_in_range(effect->reg, 0, arch->register_count - 1);
    }
}

TEST(random_bytes_name_only_real_registers_and_are_no_instruction_when_cut)
{
    static const struct arch *const architectures[] = {&arch_x86_64, &arch_i386, &arch_aarch64};
    struct dice dice = {{2}};
    int decoded_count = 0;
    for (int round = 0; round < 90000; round++) {
        const struct arch *arch = architectures[round % ARRAY_COUNT(architectures)];
        const uint64_t code[] = {dice_roll(&dice), dice_roll(&dice)};
        struct instruction instruction;
        if (!arch->decode(arch, cursor_over(code, sizeof code), ADDR, &instruction))
            continue;
        decoded_count++;
        assert_in_range(instruction.size, 1, sizeof code);
        assert_is_in_bounds(arch, &instruction);
        assert_false(arch->decode(arch, cursor_over(code, instruction.size - 1), ADDR, &instruction));
    }
    assert_true(decoded_count > 60000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_frames_are_built_and_taken_down),
        cmocka_unit_test(x86_64_changes_that_cannot_be_followed_lose_the_register),
        cmocka_unit_test(x86_64_transfers_have_their_targets),
        cmocka_unit_test(i386_has_its_own_words_and_register_numbers),
        cmocka_unit_test(aarch64_frames_and_transfers_are_understood),
        cmocka_unit_test(random_frame_sizes_and_call_distances_come_back),
        cmocka_unit_test(random_bytes_name_only_real_registers_and_are_no_instruction_when_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
