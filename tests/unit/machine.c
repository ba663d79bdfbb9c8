#include "unwind/machine.h"

#include "unit.h"

TEST(a_return_address_is_followed_through_a_tail_call)
{
    static const uint32_t code[] = {
        0xa8d47bfd, /* ldp x29, x30, [sp], #320 */
        0xa9bc7bfd, /* stp x29, x30, [sp, #-64]! */
        0xa8c47bfd, /* ldp x29, x30, [sp], #64 */
    };
    const struct arch *arch = &arch_aarch64;
    struct machine machine;
    machine_begin(arch, &machine);
    for (size_t i = 0; i < sizeof code / sizeof *code; i++) {
        struct instruction instruction;
        assert_true(arch->decode(arch, cursor_over(&code[i], sizeof *code), 0, &instruction));
        machine_run(arch, &machine, &instruction);
    }
    struct rule_draft draft;
    assert_true(machine_rule_at_start(arch, &machine, arch->link_register, &draft));
    assert_true(place_equals(draft.rule.cfa, place_of(PLACE_VALUE, arch->sp, 320)));
    assert_true(place_equals(draft.rule.return_address, place_of(PLACE_MEMORY, arch->sp, 8)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_return_address_is_followed_through_a_tail_call)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
