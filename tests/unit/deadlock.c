#include "analysis/deadlock.h"

#include "unit.h"

#define MOST_THREADS 12

struct fake_reader {
    struct reader reader;
    pid_t moved_tid;
};

static bool is_unmoved(struct reader *reader, const struct thread *thread)
{
    return thread->tid != ((struct fake_reader *)reader)->moved_tid;
}

static void free_reader(struct reader *reader)
{
    free(reader);
}

/* Thread i + 1 waits for the thread owners[i]. */
static struct snapshot *examine(const pid_t *owners, size_t count, pid_t moved_tid, struct diagnosis *ret)
{
    static const struct reader_ops ops = {.is_unmoved = is_unmoved, .free = free_reader};
    struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
    struct fake_reader *reader = malloc(sizeof *reader);
    *reader = (struct fake_reader){{&ops}, moved_tid};
    snapshot->reader = &reader->reader;
    for (size_t i = 0; i < count; i++)
        snapshot_add_thread(snapshot, (pid_t)i + 1)->wait.owner_tid = owners[i];
    assert_null(deadlock_confirm(snapshot));
    assert_null(deadlock_find_confirmed(snapshot, ret));
    return snapshot;
}

TEST(a_cycle_with_a_thread_that_moved_is_no_deadlock)
{
    const pid_t owners[] = {2, 1, 1, 5, 4};
    struct diagnosis found;
    CLEANUP(snapshot_freep) struct snapshot *snapshot = examine(owners, ARRAY_COUNT(owners), 2, &found);
    assert_int_equal(found.deadlock_count, 1);
    assert_int_equal(found.deadlocks[0].cycle[0]->tid, 4);
    assert_int_equal(found.deadlocks[0].behind_count, 0);
    assert_false(diagnosis_is_deadlocked(&found, snapshot->threads.items[0]));
    assert_true(diagnosis_is_deadlocked(&found, snapshot->threads.items[4]));
}

/* The lowest id of the cycle that a thread leads to, or 0; by brute force. */
static pid_t cycle_ahead(const pid_t *owners, size_t count, pid_t tid, bool *is_member)
{
    pid_t at = tid, lowest = INT32_MAX;
    *is_member = false;
    for (size_t step = 0; step < 2 * count; step++) {
        if (!(at = owners[at - 1]))
            return 0;
        *is_member |= at == tid;
        lowest = step >= count ? MIN(lowest, at) : lowest;
    }
    return lowest;
}

TEST(cycles_and_the_threads_behind_them_agree_with_brute_force)
{
    struct dice dice = {{8, 1, 5}};
    for (int round = 0; round < 2000; round++) {
        const size_t count = 1 + dice_below(&dice, MOST_THREADS);
        pid_t owners[MOST_THREADS], member_of[MOST_THREADS] = {0}, behind[MOST_THREADS] = {0};
        for (size_t i = 0; i < count; i++)
            owners[i] = (pid_t)dice_below(&dice, count + 1);
        struct diagnosis found;
        struct snapshot *snapshot = examine(owners, count, 0, &found);
        for (const struct deadlock *each = found.deadlocks; each < found.deadlocks + found.deadlock_count;
             each++) {
            for (size_t i = 0; i < each->cycle_count; i++)
                member_of[each->cycle[i]->tid - 1] = each->cycle[0]->tid;
            for (size_t i = 0; i < each->behind_count; i++)
                behind[each->behind[i]->tid - 1] = each->cycle[0]->tid;
        }
        for (size_t i = 0; i < count; i++) {
            bool is_member;
            const pid_t lowest = cycle_ahead(owners, count, (pid_t)i + 1, &is_member);
            assert_int_equal(member_of[i], is_member ? lowest : 0);
            assert_int_equal(behind[i], is_member ? 0 : lowest);
        }
        snapshot_free(snapshot);
    }
}

TEST(a_chain_of_100000_threads_is_counted)
{
    enum { COUNT = 100000 };
    static pid_t owners[COUNT];
    for (pid_t i = 0; i < COUNT; i++)
        owners[i] = MIN(i + 2, COUNT);
    struct diagnosis found;
    struct snapshot *snapshot = examine(owners, COUNT, 0, &found);
    assert_int_equal(found.deadlock_count, 1);
    assert_int_equal(found.deadlocks[0].cycle_count, 1);
    assert_int_equal(found.deadlocks[0].behind_count, COUNT - 1);
    snapshot_free(snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_with_a_thread_that_moved_is_no_deadlock),
        cmocka_unit_test(cycles_and_the_threads_behind_them_agree_with_brute_force),
        cmocka_unit_test(a_chain_of_100000_threads_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
