/* A thread waits for at most one other, so following the waits from any thread either ends or enters exactly
 * one cycle. Each thread is visited once. */
#include "analysis/deadlock.h"

struct node {
    struct thread *thread;
    struct node *next;     /* the thread that it waits for, if that one waits too */
    struct node *visitor;  /* where the walk that first came here began */
    struct deadlock *fate; /* the cycle that it is in or behind */
    bool is_in_cycle;
};

static bool waits_without_end(const struct thread *thread)
{
    return thread->wait.owner_tid != 0 && !thread->wait.is_timed && !thread->has_exited;
}

static bool build_graph(struct snapshot *snapshot, struct table *nodes)
{
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        if (!waits_without_end(*thread))
            continue;
        struct node *node = table_intern(nodes, &(*thread)->tid, sizeof(pid_t), sizeof *node, NULL);
        if (!node)
            return false;
        node->thread = *thread;
    }
    TABLE_FOR_EACH (struct node, node, nodes)
        node->next = table_find(nodes, &node->thread->wait.owner_tid, sizeof(pid_t));
    return true;
}

/* A member of the cycle that start leads to, unless there is none or an earlier walk found it. */
static struct node *walk_to_new_cycle(struct node *start)
{
    if (start->visitor)
        return NULL;
    struct node *node = start;
    for (; node && !node->visitor; node = node->next)
        node->visitor = start;
    return node && node->visitor == start ? node : NULL;
}

#define CYCLE_FOR_EACH(node, first)                                                                          \
    for (struct node * (node) = (first); (node); (node) = (node)->next == (first) ? NULL : (node)->next)

/* If no thread of the cycle has run since it was taken, then each was waiting, and holding what it was seen
 * to hold, all the while that the owners were read. */
static bool stood_still(struct reader *reader, struct node *first)
{
    CYCLE_FOR_EACH (node, first)
        if (reader->ops->is_unmoved && !reader->ops->is_unmoved(reader, node->thread))
            return false;
    return true;
}

struct snapstack_error *deadlock_confirm(struct snapshot *snapshot)
{
    CLEANUP(table_free) struct table nodes = {0};
    if (!build_graph(snapshot, &nodes))
        return error_no_memory();
    TABLE_FOR_EACH (struct node, start, &nodes) {
        struct node *first = walk_to_new_cycle(start);
        if (first && stood_still(snapshot->reader, first))
            CYCLE_FOR_EACH (node, first)
                node->thread->wait.is_confirmed = true;
    }
    return NULL;
}

/* Leaves the deadlock empty if the cycle is not confirmed. False when memory runs out. */
static bool record_cycle(struct arena *arena, struct node *member, struct deadlock *deadlock)
{
    struct node *lowest = member;
    size_t count = 0;
    CYCLE_FOR_EACH (node, member) {
        if (!node->thread->wait.is_confirmed)
            return true;
        if (node->thread->tid < lowest->thread->tid)
            lowest = node;
        count++;
    }
    if (!(deadlock->cycle = ARENA_ARRAY(arena, struct thread *, count)))
        return false;
    CYCLE_FOR_EACH (node, lowest) {
        node->is_in_cycle = true;
        node->fate = deadlock;
        deadlock->cycle[deadlock->cycle_count++] = node->thread;
    }
    return true;
}

/* Gives the threads of the walk that began at start the fate of the thread at which it ended. */
static void share_fate(struct node *start, const struct node *cycle)
{
    const struct node *end = start;
    while (end && end != cycle && end->visitor == start && !end->fate)
        end = end->next;
    for (struct node *node = start; end && end->fate && !node->fate; node = node->next) {
        node->fate = end->fate;
        node->fate->behind_count++;
    }
}

static bool list_threads_behind(struct arena *arena, const struct table *nodes)
{
    TABLE_FOR_EACH (struct node, node, nodes) {
        struct deadlock *deadlock = node->fate;
        if (!deadlock || node->is_in_cycle)
            continue;
        if (!deadlock->behind && !(deadlock->behind = ARENA_ARRAY(arena, struct thread *,
                                                                  TAKE_AND_SET(deadlock->behind_count, 0))))
            return false;
        deadlock->behind[deadlock->behind_count++] = node->thread;
    }
    return true;
}

struct snapstack_error *deadlock_find_confirmed(struct snapshot *snapshot, struct diagnosis *ret)
{
    CLEANUP(table_free) struct table nodes = {0};
    struct diagnosis found = {0};
    if (!build_graph(snapshot, &nodes) ||
        !(found.deadlocks = ARENA_ARRAY(&snapshot->arena, struct deadlock, table_count(&nodes))))
        return error_no_memory();
    TABLE_FOR_EACH (struct node, start, &nodes) {
        struct node *member = walk_to_new_cycle(start);
        if (member && !record_cycle(&snapshot->arena, member, &found.deadlocks[found.deadlock_count]))
            return error_no_memory();
        if (member && member->fate)
            found.deadlock_count++;
        share_fate(start, member);
    }
    if (!list_threads_behind(&snapshot->arena, &nodes))
        return error_no_memory();
    *ret = found;
    return NULL;
}
