#include "analysis/lock.h"

#include <linux/futex.h>

#include "analysis/library_frames.h"
#include "analysis/lock_layout.h"
#include "symbol/symbol.h"
#include "unwind/unwind.h"

/* From the system call to the function that the program called. */
#define MOST_LIBRARY_FRAMES 7
#define CONDITION_BYTES 48
/* Each container counts from 1, so ids below this are often the same in two. */
#define COMMON_IDS 1024

enum role {
    ROLE_OUTSIDE, /* not the C library's doing */
    ROLE_UNNAMED, /* the C library's, in a function that has no name or no meaning to us */
    ROLE_MUTEX,
    ROLE_READ_LOCK,
    ROLE_WRITE_LOCK,
    ROLE_CONDITION,
    ROLE_JOIN,
    ROLE_SEMAPHORE,
    ROLE_BARRIER,
    ROLE_ONCE,
    ROLE_INTERNAL_LOCK,
};

static const struct {
    const char *const *functions;
    enum role role;
} roles[] = {
    {NAMES("syscall"), ROLE_OUTSIDE},
    {NAMES("pthread_cond_*", "cnd_wait", "cnd_timedwait"), ROLE_CONDITION},
    {NAMES("pthread_mutex_*", "mtx_lock", "mtx_timedlock"), ROLE_MUTEX},
    {NAMES("pthread_rwlock_rd*", "pthread_rwlock_timedrd*", "pthread_rwlock_clockrd*"), ROLE_READ_LOCK},
    {NAMES("pthread_rwlock_*"), ROLE_WRITE_LOCK},
    {NAMES("pthread_join", "pthread_clockjoin*", "pthread_timedjoin*", "thrd_join"), ROLE_JOIN},
    {NAMES("sem_wait*", "sem_timedwait*", "sem_clockwait*"), ROLE_SEMAPHORE},
    {NAMES("pthread_barrier_wait"), ROLE_BARRIER},
    {NAMES("pthread_once*"), ROLE_ONCE},
    {NAMES("lll_lock_wait_private"), ROLE_INTERNAL_LOCK},
    /* The steps between those and the system call, which a static program shows by name only. */
    {NAMES("futex_*", "lll_*", "do_futex_wait*", "timedwait*", "syscall_c*", "internal_syscall_cancel",
           "cp_*", "sccp", "wait", "kernel_vsyscall", "vsyscall*", "dl_sysinfo_int80"),
     ROLE_UNNAMED},
};

static enum role role_of_location(const struct location *location)
{
    const char *name = library_plain_name(location_function(location)->function);
    for (size_t i = 0; i < ARRAY_COUNT(roles); i++)
        if (library_name_is_among(name, roles[i].functions))
            return roles[i].role;
    return library_is_libc(location) ? ROLE_UNNAMED : ROLE_OUTSIDE;
}

static enum role role_of_thread(struct lock_finder *finder, const struct thread *thread)
{
    size_t libc_frames = 0;
    for (size_t i = 0; i < MIN(thread->stack.frames.count, MOST_LIBRARY_FRAMES); i++) {
        const struct frame *frame = &thread->stack.frames.items[i];
        bool is_new;
        enum role *role =
            table_intern(&finder->roles, &frame->location, sizeof(void *), sizeof *role, &is_new);
        if (role && is_new)
            *role = role_of_location(frame->location);
        if (!role || *role == ROLE_OUTSIDE || frame->is_signal_trampoline)
            break;
        if (*role != ROLE_UNNAMED)
            return *role;
        libc_frames += library_is_libc(frame->location);
    }
    /* Without its debug file, glibc has no name for a function that a public one jumped to. One frame alone
     * could be syscall(), in a library whose file is missing. */
    const struct module_info *module = libc_frames ? thread->stack.frames.items[0].location->module : NULL;
    return libc_frames > 1 || (module && module->state != MODULE_MISSING) ? ROLE_UNNAMED : ROLE_OUTSIDE;
}

bool lock_is_library_wait(struct lock_finder *finder, const struct thread *thread)
{
    return role_of_thread(finder, thread) > ROLE_UNNAMED;
}

/* The thread that the target knows by this id, or NULL. */
static const struct thread *find_by_inner_tid(struct lock_finder *finder, pid_t inner_tid)
{
    if (table_count(&finder->threads) == 0) {
        VECTOR_FOR_EACH (thread, &finder->snapshot->threads) {
            const pid_t key = lock_layout_own_tid(finder->snapshot, *thread);
            const struct thread **slot = table_intern(&finder->threads, &key, sizeof key, sizeof *slot, NULL);
            if (slot)
                *slot = *thread;
        }
    }
    const struct thread **slot = table_find(&finder->threads, &inner_tid, sizeof inner_tid);
    return slot && !(*slot)->has_exited && (*slot)->state != 'Z' ? *slot : NULL;
}

/* The global variable that holds addr, or NULL. */
static const char *variable_at(struct lock_finder *finder, uint64_t addr, uint64_t *offset)
{
    const char *name = symbol_name_at(finder->symbols, addr, offset);
    /* gcc numbers a function's static variables, as in "lock.0". */
    const char *dot = name ? strchr(name, '.') : NULL;
    if (dot && (strspn(dot + 1, "0123456789") > 0 || strncmp(dot, ".lto_priv", strlen(".lto_priv")) == 0))
        return arena_strndup(&finder->snapshot->arena, name, (size_t)(dot - name));
    return name;
}

/* "mutex ledger", "mutex bank+0x28" or "mutex 0x5612ab40". */
static const char *name_object(struct lock_finder *finder, const char *kind, uint64_t addr)
{
    struct arena *arena = &finder->snapshot->arena;
    uint64_t offset;
    const char *name = variable_at(finder, addr, &offset);
    if (!name)
        return arena_printf(arena, "%s %#jx", kind, (uintmax_t)addr);
    if (offset == 0)
        return arena_printf(arena, "%s %s", kind, name);
    return arena_printf(arena, "%s %s+%#jx", kind, name, (uintmax_t)offset);
}

/* For objects whose futex lies somewhere inside them. An address would only keep equal waits apart. */
static struct wait wait_inside(struct lock_finder *finder, const char *kind, uint64_t addr,
                               size_t object_bytes)
{
    struct arena *arena = &finder->snapshot->arena;
    uint64_t offset;
    const char *name = variable_at(finder, addr, &offset);
    if (!name)
        return (struct wait){arena_printf(arena, "a %s", kind)};
    return (struct wait){arena_printf(arena, offset < object_bytes ? "%s %s" : "a %s in %s", kind, name)};
}

/* Whether a lock is still in the same hands. */
static bool is_still_held(struct lock_finder *finder, const struct lock_state *state)
{
    struct lock_state now;
    return state->read(finder->snapshot, &state->futex, &now) && now.owner == state->owner;
}

static const char *describe_absent_owner(struct lock_finder *finder, const struct lock_state *state)
{
    struct arena *arena = &finder->snapshot->arena;
    struct reader *reader = finder->snapshot->reader;
    const pid_t newcomer = reader->ops->find_thread ? reader->ops->find_thread(reader, state->owner) : 0;
    if (newcomer)
        return arena_printf(arena, ", held by thread %d", newcomer);
    /* It may have let go and ended since we read the lock. */
    if (!is_still_held(finder, state))
        return "";
    if (state->is_shared)
        return arena_printf(arena, ", held by thread %d, which has exited or is in another process",
                            state->owner);
    if (finder->snapshot->is_partial)
        return arena_printf(arena, ", held by thread %d, which is not in this report", state->owner);
    const bool may_be_older = state->owner < finder->snapshot->inner_pid;
    return arena_printf(arena, ", held by thread %d, which has exited%s", state->owner,
                        may_be_older ? ", or held it when this process was forked" : "");
}

/* A lock in a file can be held from another container, or by an earlier life of this one. */
static bool may_be_held_by_namesake(struct lock_finder *finder, const struct lock_state *state)
{
    const struct mapping *mapping = snapshot_find_mapping(finder->snapshot, state->addr);
    uint64_t offset;
    return state->is_shared && state->owner < COMMON_IDS && mapping && mapping_has_file(mapping) &&
           strcmp(mapping->name, "/dev/zero") != 0 && !variable_at(finder, state->addr, &offset);
}

static struct wait wait_for_lock(struct lock_finder *finder, const char *kind, const struct lock_state *state)
{
    struct arena *arena = &finder->snapshot->arena;
    struct wait wait = {.lock = name_object(finder, kind, state->addr)};
    const struct thread *owner = state->owner ? find_by_inner_tid(finder, state->owner) : NULL;
    const char *holder = "";
    if (owner && may_be_held_by_namesake(finder, state)) {
        holder = arena_printf(arena, ", held by thread %d, or by one with the same id in another container",
                              owner->tid);
    } else if (owner) {
        wait.owner_tid = owner->tid;
        holder = arena_printf(arena, ", held by thread %d", owner->tid);
    } else if (state->owner) {
        holder = describe_absent_owner(finder, state);
    } else if (state->has_readers) {
        holder = ", held for reading";
    }
    if (wait.lock && holder)
        wait.phrase = arena_printf(arena, "%s%s", wait.lock, holder);
    return wait;
}

static struct wait wait_for_end(struct lock_finder *finder, const struct thread *joined)
{
    if (!joined)
        return (struct wait){"the end of a thread (join)"};
    return (struct wait){arena_printf(&finder->snapshot->arena, "the end of thread %d (join)", joined->tid),
                         .owner_tid = joined->tid};
}

static const struct thread *find_joined(struct lock_finder *finder, const struct futex *futex)
{
    pid_t candidates[LOCK_JOIN_CANDIDATES];
    lock_layout_joined(finder->snapshot, futex, candidates);
    for (size_t i = 0; i < LOCK_JOIN_CANDIDATES; i++) {
        const struct thread *thread = candidates[i] ? find_by_inner_tid(finder, candidates[i]) : NULL;
        if (thread && lock_layout_is_record_of(finder->snapshot, futex, thread))
            return thread;
    }
    return NULL;
}

static struct wait describe(struct lock_finder *finder, enum role role, const struct futex *futex)
{
    struct snapshot *snapshot = finder->snapshot;
    struct lock_state state;
    /* A wait on a condition variable ends by taking its mutex again. */
    const bool may_be_mutex = role == ROLE_MUTEX || role == ROLE_UNNAMED ||
                              (role == ROLE_CONDITION && futex->command != FUTEX_WAIT_BITSET);
    /* Where no name says that it is a mutex, its owner has to be a thread that we know. */
    if (may_be_mutex && lock_layout_mutex(snapshot, futex, &state) &&
        (role == ROLE_MUTEX || (state.owner && find_by_inner_tid(finder, state.owner))))
        return wait_for_lock(finder, "mutex", &state);
    if ((role == ROLE_READ_LOCK && lock_layout_read_lock(snapshot, futex, &state)) ||
        (role == ROLE_WRITE_LOCK && lock_layout_write_lock(snapshot, futex, &state)))
        return wait_for_lock(finder, "rwlock", &state);
    const struct thread *joined =
        role == ROLE_JOIN || role == ROLE_UNNAMED ? find_joined(finder, futex) : NULL;
    if (joined || role == ROLE_JOIN)
        return wait_for_end(finder, joined);
    if (role == ROLE_UNNAMED && lock_layout_is_semaphore(snapshot, futex))
        role = ROLE_SEMAPHORE;

    static const struct {
        const char *kind;
        size_t bytes;
    } objects[] = {
        [ROLE_OUTSIDE] = {"futex", 1},
        [ROLE_UNNAMED] = {"futex", 1},
        [ROLE_MUTEX] = {"mutex", 8},
        [ROLE_READ_LOCK] = {"rwlock", 16},
        [ROLE_WRITE_LOCK] = {"rwlock", 16},
        [ROLE_CONDITION] = {"condition variable", CONDITION_BYTES},
        [ROLE_SEMAPHORE] = {"semaphore", 8},
        [ROLE_BARRIER] = {"barrier", 16},
        [ROLE_ONCE] = {"pthread_once control", 1},
        [ROLE_INTERNAL_LOCK] = {"C library lock", 1},
    };
    return wait_inside(finder, objects[role].kind, futex->addr, objects[role].bytes);
}

/* The lock may have been handed to the thread since it was taken, which is no wait for itself. */
static bool has_got_the_lock(struct lock_finder *finder, const struct thread *thread,
                             const struct futex *futex)
{
    struct reader *reader = finder->snapshot->reader;
    return futex_inherits_priority(futex) ||
           (reader->ops->is_unmoved && !reader->ops->is_unmoved(reader, thread));
}

/* The frame of the C library that has the futex among its locals, or 0. */
static size_t frame_holding(const struct stack *stack, const struct futex *futex)
{
    for (size_t i = 1; i + 1 < MIN(stack->frames.count, MOST_LIBRARY_FRAMES); i++)
        if (futex->addr >= stack->frames.items[i].sp && futex->addr < stack->frames.items[i + 1].sp)
            return library_skip_frames(stack, 0) > i ? i : 0;
    return 0;
}

/* The kernel refuses a priority-inheriting mutex whose owner has exited, or that would close a cycle. The C
 * library then sleeps for good on a local variable, with the mutex still in one of its registers. */
static bool find_refused_mutex(struct lock_finder *finder, struct thread *thread, const struct futex *dummy,
                               struct wait *ret)
{
    const struct arch *arch = finder->snapshot->arch;
    const size_t frame_index = dummy->value == 0 ? frame_holding(&thread->stack, dummy) : 0;
    struct reader *reader = finder->snapshot->reader;
    if (frame_index && (arch->callee_saved & ~thread->registers.known) && reader->ops->take_registers)
        reader->ops->take_registers(reader, thread);
    struct registers registers;
    if (!frame_index || !unwind_registers_at(finder->unwinder, thread, frame_index, &registers))
        return false;
    /* A caller may have left there a mutex that the thread holds, so one of its own is the last resort. */
    struct lock_state own = {0}, other = {0}, state;
    for (int i = 0; i < arch->register_count; i++) {
        if (!(arch->callee_saved & registers.known & REGISTER_BIT(i)) ||
            !lock_layout_refused_mutex(finder->snapshot, registers.values[i], &state))
            continue;
        struct lock_state *slot = find_by_inner_tid(finder, state.owner) == thread ? &own : &other;
        if (slot->owner && slot->addr != state.addr)
            return false;
        *slot = state;
    }
    if (own.owner || other.owner)
        *ret = wait_for_lock(finder, "mutex", other.owner ? &other : &own);
    return own.owner || other.owner;
}

struct wait lock_examine(struct lock_finder *finder, struct thread *thread)
{
    const struct system_call call = thread->call;
    const uint64_t *args = call.args;
    const struct futex futex = {args[0], (uint32_t)args[1] & FUTEX_CMD_MASK, (uint32_t)args[2],
                                !(args[1] & FUTEX_PRIVATE_FLAG)};
    if (futex.command != FUTEX_WAIT && futex.command != FUTEX_WAIT_BITSET &&
        futex.command != FUTEX_WAIT_REQUEUE_PI && !futex_inherits_priority(&futex))
        return (struct wait){0};

    const enum role role = role_of_thread(finder, thread);
    const uint64_t key[] = {futex.addr, futex.command, futex_inherits_priority(&futex) ? 0 : futex.value,
                            role};
    bool is_new;
    struct wait *known = table_intern(&finder->waits, key, sizeof key, sizeof *known, &is_new);
    if (!known)
        return (struct wait){0};
    const bool may_be_refused = (role == ROLE_MUTEX || role == ROLE_UNNAMED) && !args[3];
    if (is_new && !(may_be_refused && find_refused_mutex(finder, thread, &futex, known)))
        *known = describe(finder, role, &futex);

    struct wait wait = *known;
    if (wait.lock && wait.owner_tid == thread->tid && has_got_the_lock(finder, thread, &futex))
        return (struct wait){.phrase = wait.lock, .lock = wait.lock};
    wait.is_timed = args[3] != 0;
    if (wait.is_timed && wait.phrase && (wait.lock || wait.owner_tid))
        wait.phrase = arena_printf(&finder->snapshot->arena, "%s, with a timeout", wait.phrase);
    return wait;
}

void lock_finder_free(struct lock_finder *finder)
{
    table_free(&finder->roles);
    table_free(&finder->waits);
    table_free(&finder->threads);
}
