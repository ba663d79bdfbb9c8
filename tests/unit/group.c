#include "analysis/group.h"

#include "unit.h"

/* Each letter of the pattern is a frame. */
static struct repetition repetition_of(const char *pattern)
{
    static const struct frame_shape shapes[26];
    const struct frame_shape *frames[128];
    const struct stack_shape stack = {.frames = frames, .frame_count = strlen(pattern)};
    for (size_t i = 0; i < stack.frame_count; i++)
        frames[i] = &shapes[pattern[i] - 'a'];
    return group_find_repetition(&stack, 0);
}

static void expect_repetition(const char *pattern, size_t period, size_t times)
{
    assert_int_equal(repetition_of(pattern).period, period);
    assert_int_equal(repetition_of(pattern).times, times);
}

TEST(recursion_folds_by_its_shortest_period)
{
    expect_repetition("aaaaaab", 1, 6);
    expect_repetition("abcabcabcabd", 3, 3);
    expect_repetition("aaabaaabaaabz", 4, 3);
    expect_repetition("aabc", 1, 1);
    expect_repetition("a", 1, 1);
}

TEST(folding_never_hides_a_different_frame)
{
    struct dice dice = {{3}};
    for (int round = 0; round < 20000; round++) {
        char pattern[40] = {0};
        for (uint64_t i = 0, length = 1 + dice_below(&dice, sizeof pattern - 1); i < length; i++)
            pattern[i] = dice_below(&dice, 5) ? 'a' : 'b';
        const struct repetition found = repetition_of(pattern);
        assert_in_range(found.period * found.times, 1, strlen(pattern));
        assert_memory_equal(pattern, pattern + found.period, found.period * (found.times - 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_folds_by_its_shortest_period),
        cmocka_unit_test(folding_never_hides_a_different_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
