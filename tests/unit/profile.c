/* Counting stacks, merging them by function, and charging CPU time. */
#include "analysis/profile_cpu.h"
#include "analysis/profile_tree.h"
#include "base/clock.h"
#include "unit.h"

#define LOCATION(...)                                                                                        \
    {                                                                                                        \
        .label = "/bin/program", .calls = (const struct source_call[]){__VA_ARGS__},                         \
        .call_count = ARRAY_COUNT(((const struct source_call[]){__VA_ARGS__}))                               \
    }

static const struct location in_main = LOCATION({"main", "main"});
static const struct location in_dive = LOCATION({"dive", "dive"});
static const struct location in_inlined = LOCATION({"step", "step"}, {"dive", "dive"});
static const struct snapshot program = {.pid = 1, .name = "program", .command = "program"};

/* Counts a sample. The locations start with the innermost and end with NULL. */
static void count(struct profile *profile, pid_t tid, const struct location *const *locations)
{
    struct thread *thread = thread_new(tid);
    thread->stack.end = STACK_END_COMPLETE;
    for (; *locations; locations++)
        assert_true(VECTOR_PUSH(&thread->stack.frames, (struct frame){.location = *locations}));
    const struct profile_thread *known =
        profile_add_thread(profile, profile_add_process(profile, &program), thread);
    profile_count(profile, profile_add_entry(profile, known, profile_add_stack(profile, thread), true), 1);
    profile->rounds++;
    thread_free(thread);
}

#define COUNT(profile, tid, ...) count(profile, tid, (const struct location *const[]){__VA_ARGS__, NULL})

TEST(a_recursive_function_counts_once_in_its_total)
{
    CLEANUP(profile_freep) struct profile *profile = profile_new(PROFILE_WALL);
    COUNT(profile, 1, &in_dive, &in_dive, &in_dive, &in_main);
    COUNT(profile, 1, &in_dive, &in_main);
    COUNT(profile, 2, &in_inlined, &in_main);
    COUNT(profile, 2, &in_main);
    CLEANUP(profile_tree_free) struct profile_tree tree = {0};
    assert_null(profile_tree_build(&tree, profile, false));
    CLEANUP(arena_free) struct arena arena = {0};
    size_t function_count;
    const struct profile_function **ranked = profile_tree_rank(&tree, &arena, &function_count);
    assert_int_equal(function_count, 3);
    assert_string_equal(ranked[0]->name, "dive");
    assert_int_equal(ranked[0]->self_samples, 2);
    assert_int_equal(ranked[0]->total_samples, 3);
    assert_string_equal(ranked[1]->name, "main");
    assert_int_equal(ranked[1]->total_samples, 4);
    assert_string_equal(ranked[2]->name, "step");
}

TEST(a_profile_stops_growing_when_only_the_threads_are_new)
{
    CLEANUP(profile_freep) struct profile *profile = profile_new(PROFILE_WALL);
    size_t entries_at_half = 0;
    for (pid_t tid = 1; tid <= 20000; tid++) {
        COUNT(profile, tid, &in_dive, &in_main);
        if (tid == 10000)
            entries_at_half = table_count(&profile->entries);
    }
    assert_int_equal(profile->samples, 20000);
    assert_int_equal(table_count(&profile->entries), entries_at_half);
    assert_int_equal(table_count(&profile->frames), 3);
}

TEST(a_bare_name_lacks_only_the_parameters)
{
    static const char *const cases[][3] = {
        {"_Z1", "f(int (*)(char)) const", "f"},
        {"_Z1", "(anonymous namespace)::f() [clone .cold]", "(anonymous namespace)::f"},
        {"_Z1", "f(int)::{lambda()#1}::operator()() const", "f(int)::{lambda()#1}::operator()"},
        {"_Z1", "<(A,B) as Trait>::method", "<(A,B) as Trait>::method"},
        {"net.(*Conn).Read", "net.(*Conn).Read", "net.(*Conn).Read"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct location location = LOCATION({cases[i][1], cases[i][0]});
        CLEANUP(profile_freep) struct profile *profile = profile_new(PROFILE_WALL);
        COUNT(profile, 1, &location);
        CLEANUP(profile_tree_free) struct profile_tree tree = {0};
        assert_null(profile_tree_build(&tree, profile, false));
        const struct profile_function *function = table_next(&tree.functions, NULL);
        assert_int_equal(function->bare_length, strlen(cases[i][2]));
    }
}

#define PERIOD_NS (10 * NS_PER_MS)
#define TICK_NS (4 * NS_PER_MS)

/* Looks a thousand times at a thread that uses, and waits for, so much CPU time between looks. */
static struct cpu_charge charge_for(struct cpu_account *account, struct thread *thread, uint64_t used_ns,
                                    uint64_t waited_ns)
{
    struct cpu_charge sum = {0};
    for (int i = 0; i < 1000; i++) {
        thread->cpu_time_ns += used_ns;
        thread->cpu_wait_ns += waited_ns;
        const struct cpu_charge charge =
            profile_charge_cpu(account, thread, &(struct cpu_look){PERIOD_NS, PERIOD_NS, TICK_NS, 0.5});
        sum.here += charge.here;
        sum.elsewhere += charge.elsewhere;
    }
    return sum;
}

TEST(a_thread_that_mostly_waits_for_a_cpu_is_charged_what_it_got)
{
    struct thread thread = {.state = 'R', .registers.known = 1, .cpu_time_ns = 3600 * NS_PER_SECOND};
    const struct cpu_charge charge =
        charge_for(&(struct cpu_account){0}, &thread, PERIOD_NS / 10, PERIOD_NS * 9 / 10);
    assert_in_range(charge.here, 100, 101);
}

TEST(time_that_no_look_finds_is_not_charged_to_the_place_of_waking)
{
    struct cpu_account account = {0};
    struct thread thread = {.state = 'S', .registers.known = 1, .call.present = true};
    assert_int_equal(charge_for(&account, &thread, 0, 0).elsewhere, 0);
    thread.state = 'R';
    const struct cpu_charge charge = charge_for(&account, &thread, PERIOD_NS / 10, PERIOD_NS * 9 / 10);
    assert_int_equal(charge.here, 0);
    assert_in_range(charge.elsewhere, 90, 100);
}

TEST(a_new_thread_is_charged_its_share_of_one_interval)
{
    const struct thread thread = {
        .state = 'R', .registers.known = 1, .cpu_time_ns = 1000, .cpu_wait_ns = 3000};
    uint64_t sum = 0;
    for (int i = 0; i < 100; i++) {
        const struct cpu_look look = {PERIOD_NS, PERIOD_NS, TICK_NS, (i + 0.5) / 100};
        sum += profile_charge_cpu(&(struct cpu_account){0}, &thread, &look).here;
    }
    assert_int_equal(sum, 25);
}

TEST(looks_between_two_ticks_of_the_kernel_all_count)
{
    const struct cpu_look look = {TICK_NS / 20, TICK_NS / 20, TICK_NS, 0.5};
    struct cpu_account account = {0};
    struct thread thread = {.state = 'R', .registers.known = 1};
    for (uint64_t i = 0; i < 1000; i++) {
        thread.cpu_time_ns = i / 20 * TICK_NS;
        assert_int_equal(profile_charge_cpu(&account, &thread, &look).here, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recursive_function_counts_once_in_its_total),
        cmocka_unit_test(a_profile_stops_growing_when_only_the_threads_are_new),
        cmocka_unit_test(a_bare_name_lacks_only_the_parameters),
        cmocka_unit_test(a_thread_that_mostly_waits_for_a_cpu_is_charged_what_it_got),
        cmocka_unit_test(time_that_no_look_finds_is_not_charged_to_the_place_of_waking),
        cmocka_unit_test(a_new_thread_is_charged_its_share_of_one_interval),
        cmocka_unit_test(looks_between_two_ticks_of_the_kernel_all_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
