#include "arch/fault.h"

#include <errno.h>

#include "base/number.h"
#include "unit.h"

#define PC 0x400000
#define SP 0x7000

/* Memory that holds only this code, from PC on. */
static size_t read_code(void *code, uint64_t addr, void *buffer, size_t size)
{
    struct cursor bytes = cursor_at(code, addr - PC);
    size = MIN(size, cursor_left(&bytes));
    memcpy(buffer, cursor_here(&bytes), size);
    return size;
}

/* Register n holds 0x100 * n. */
static struct registers numbered_registers(const struct arch *arch)
{
    struct registers registers = {0};
    for (int i = 0; i < arch->register_count; i++)
        registers_set(&registers, i, i == arch->pc ? PC : i == arch->sp ? SP : 0x100 * (uint64_t)i);
    return registers;
}

static void expect_access(const struct arch *arch, struct cursor code, struct fault_access expected)
{
    const struct registers registers = numbered_registers(arch);
    struct fault_instruction instruction;
    fault_decode(arch, &registers, &(struct fault_memory){read_code, &code}, &instruction);
    assert_int_equal(instruction.access_count, expected.size != 0);
    if (expected.size == 0)
        return;
    assert_int_equal(instruction.accesses[0].addr, expected.addr);
    assert_int_equal(instruction.accesses[0].size, expected.size);
    assert_int_equal(instruction.accesses[0].is_write, expected.is_write);
}

TEST(aarch64_loads_and_stores_give_their_addresses)
{
    static const struct {
        uint32_t word;
        struct fault_access access;
    } cases[] = {
        {0xf9400c20, {0x118, 8, false}},   /* ldr x0, [x1, #24] */
        {0x39002040, {0x208, 1, true}},    /* strb w0, [x2, #8] */
        {0xb89fcc20, {0xfc, 4, false}},    /* ldrsw x0, [x1, #-4]! */
        {0xf8010420, {0x100, 8, true}},    /* str x0, [x1], #16 */
        {0xa9be7bfd, {SP - 32, 16, true}}, /* stp x29, x30, [sp, #-32]! */
        {0xf8627820, {0x1100, 8, false}},  /* ldr x0, [x1, x2, lsl #3] */
        {0x3d800820, {0x120, 16, true}},   /* str q0, [x1, #32] */
        {0x885ffc20, {0x100, 4, false}},   /* ldaxr w0, [x1] */
        {0xb8200043, {0x200, 4, true}},    /* ldadd w0, w3, [x2] */
        {0xd503201f, {0}},                 /* nop */
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        expect_access(&arch_aarch64, cursor_over(&cases[i].word, sizeof cases[i].word), cases[i].access);
}

TEST(x86_instructions_give_their_addresses)
{
    const struct fault_access none = {0};
    /* mov eax, [rbx+rcx*4+8]; push rbp, twice; lea rax, [rbx+8]; nop [rbx]; mov eax, fs:[rbx] */
    expect_access(&arch_x86_64, text_cursor("\x8b\x44\x8b\x08"), (struct fault_access){0xb08, 4, false});
    expect_access(&arch_x86_64, text_cursor("\x55"), (struct fault_access){SP - 8, 8, true});
    expect_access(&arch_i386, text_cursor("\x55"), (struct fault_access){SP - 4, 4, true});
    expect_access(&arch_x86_64, text_cursor("\x48\x8d\x43\x08"), none);
    expect_access(&arch_x86_64, text_cursor("\x0f\x1f\x03"), none);
    expect_access(&arch_x86_64, text_cursor("\x64\x8b\x03"), none);
}

TEST(an_aarch64_thread_is_in_a_call_at_an_svc_or_just_after)
{
    static const uint32_t words[] = {0xd503201f, 0xd4000001, 0xd503201f, 0xd503201f};
    struct cursor code = cursor_over(words, sizeof words);
    struct registers registers = numbered_registers(&arch_aarch64);
    registers_set(&registers, 0, (uint64_t)-EINTR);
    const uint8_t known_args[] = {0x3f, 0x3e, 0};
    for (size_t i = 0; i < ARRAY_COUNT(known_args); i++) {
        struct system_call call = {0};
        registers_set(&registers, arch_aarch64.pc, PC + 4 * (i + 1));
        fault_infer_call(&arch_aarch64, &registers, &(struct fault_memory){read_code, &code}, &call);
        assert_int_equal(call.number, known_args[i] ? 0x800 : 0);
        assert_int_equal(call.known_args, known_args[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aarch64_loads_and_stores_give_their_addresses),
        cmocka_unit_test(x86_instructions_give_their_addresses),
        cmocka_unit_test(an_aarch64_thread_is_in_a_call_at_an_svc_or_just_after),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
