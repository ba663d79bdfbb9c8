#include "analysis/lock_layout.h"

#include <linux/futex.h>

/* The kernel's PID_MAX_LIMIT. */
#define HIGHEST_TID (4 * 1024 * 1024)
#define COMMAND_LOCK_PI2 13

enum {
    GLIBC_CONTENDED = 2,
    GLIBC_KIND_TYPE = 3,
    GLIBC_KIND_ROBUST = 16,
    GLIBC_KIND_INHERIT = 32,
    GLIBC_KIND_PROTECT = 64,
    GLIBC_KIND_SHARED = 128,
    GLIBC_KIND_ELISION = 256 | 512,

    GLIBC_RWLOCK_WRITE_PHASE = 1,
    GLIBC_RWLOCK_WRITE_LOCKED = 2,
    GLIBC_RWLOCK_READER_SHIFT = 3,

    MUSL_TYPE_INHERIT = 8,
    MUSL_TYPE_RECORDS_OWNER = 15,
    MUSL_TYPE_SHARED = 128,
};

/* The 32-bit fields of an object. */
struct fields {
    uint32_t at[8];
};

static bool read_fields(struct snapshot *snapshot, uint64_t addr, size_t count, struct fields *ret)
{
    uint8_t bytes[sizeof *ret];
    struct cursor object =
        cursor_over(bytes, snapshot_read_fresh(snapshot, addr, bytes, count * sizeof(uint32_t)));
    for (size_t i = 0; i < count; i++)
        ret->at[i] = cursor_u32(&object);
    return cursor_ok(&object);
}

static pid_t as_tid(uint32_t field)
{
    return field <= HIGHEST_TID ? (pid_t)field : 0;
}

bool futex_inherits_priority(const struct futex *futex)
{
    return futex->command == FUTEX_LOCK_PI || futex->command == COMMAND_LOCK_PI2;
}

static bool read_glibc_mutex(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret)
{
    enum { LOCK, COUNT, OWNER, FIELD_COUNT = 5 };
    struct fields mutex;
    if (!read_fields(snapshot, futex->addr, FIELD_COUNT, &mutex))
        return false;
    const bool is_wide = snapshot->arch->word_bytes == 8;
    const uint32_t kind = mutex.at[is_wide ? 4 : 3], users = mutex.at[is_wide ? 3 : 4];
    const uint32_t all_kinds = GLIBC_KIND_TYPE | GLIBC_KIND_ROBUST | GLIBC_KIND_INHERIT | GLIBC_KIND_PROTECT |
                               GLIBC_KIND_SHARED | GLIBC_KIND_ELISION;
    if ((kind & ~all_kinds) || futex_inherits_priority(futex) != !!(kind & GLIBC_KIND_INHERIT))
        return false;
    *ret = (struct lock_state){futex->addr, .is_shared = kind & GLIBC_KIND_SHARED, .futex = *futex,
                               .read = read_glibc_mutex};
    if (kind & (GLIBC_KIND_ROBUST | GLIBC_KIND_INHERIT)) {
        ret->owner = as_tid(mutex.at[LOCK] & FUTEX_TID_MASK);
        return futex_inherits_priority(futex) || (futex->value & FUTEX_WAITERS);
    }
    ret->owner = mutex.at[LOCK] && as_tid(users) ? as_tid(mutex.at[OWNER]) : 0;
    /* The high bits hold the priority ceiling. */
    return (kind & GLIBC_KIND_PROTECT ? futex->value & 0xff : futex->value) == GLIBC_CONTENDED;
}

static bool read_musl_mutex(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret)
{
    enum { TYPE, LOCK, FIELD_COUNT };
    const uint64_t addr = futex->addr - LOCK * sizeof(uint32_t);
    struct fields mutex;
    if (!(futex->value & FUTEX_WAITERS || futex_inherits_priority(futex)) ||
        !read_fields(snapshot, addr, FIELD_COUNT, &mutex) ||
        mutex.at[TYPE] & ~(MUSL_TYPE_RECORDS_OWNER | MUSL_TYPE_SHARED) ||
        futex_inherits_priority(futex) != !!(mutex.at[TYPE] & MUSL_TYPE_INHERIT))
        return false;
    *ret = (struct lock_state){
        .addr = addr,
        .owner = mutex.at[TYPE] & MUSL_TYPE_RECORDS_OWNER ? as_tid(mutex.at[LOCK] & FUTEX_TID_MASK) : 0,
        .is_shared = mutex.at[TYPE] & MUSL_TYPE_SHARED,
        .futex = *futex,
        .read = read_musl_mutex,
    };
    return true;
}

bool lock_layout_mutex(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret)
{
    /* glibc's mutexes are aligned like pointers, which puts musl's futex off that alignment. */
    const bool may_be_glibc = futex->addr % snapshot->arch->word_bytes == 0;
    const bool may_be_musl = (futex->addr - sizeof(uint32_t)) % snapshot->arch->word_bytes == 0;
    return (may_be_glibc && read_glibc_mutex(snapshot, futex, ret)) ||
           (may_be_musl && read_musl_mutex(snapshot, futex, ret));
}

bool lock_layout_refused_mutex(struct snapshot *snapshot, uint64_t addr, struct lock_state *ret)
{
    /* The compiler may have kept the address of any field. The futex is glibc's first, and musl's second. */
    const uint64_t first_field = addr - (snapshot->arch->word_bytes == 4 ? 20 : 32);
    for (uint64_t at = addr + sizeof(uint32_t); at >= first_field && at >= sizeof(uint32_t);
         at -= sizeof(uint32_t)) {
        struct fields word;
        if (read_fields(snapshot, at, 1, &word) && word.at[0] & FUTEX_WAITERS &&
            lock_layout_mutex(snapshot, &(struct futex){at, FUTEX_LOCK_PI}, ret) && ret->addr <= addr &&
            ret->owner)
            return true;
    }
    return false;
}

enum { RWLOCK_READERS, RWLOCK_PHASE_FUTEX = 2, RWLOCK_WRITERS_FUTEX, RWLOCK_FIELD_COUNT = 8 };

/* What a waiter expects of glibc's phase futex and writers' futex. */
enum { AWAITING_READERS = 2, AWAITING_WRITER = 3 };

static bool read_rwlock(struct snapshot *snapshot, const struct futex *futex, size_t futex_field,
                        struct lock_state *ret)
{
    /* musl waits on the first field, with the top bit set, and records no owner. */
    if (futex->value & FUTEX_WAITERS) {
        *ret = (struct lock_state){futex->addr, .has_readers = futex->value != UINT32_MAX};
        return true;
    }
    *ret = (struct lock_state){futex->addr - futex_field * sizeof(uint32_t), .is_shared = futex->is_shared,
                               .futex = *futex};
    struct fields lock;
    if (!read_fields(snapshot, ret->addr, RWLOCK_FIELD_COUNT, &lock))
        return false;
    const uint32_t readers = lock.at[RWLOCK_READERS];
    if (!(readers & GLIBC_RWLOCK_WRITE_PHASE))
        ret->has_readers = readers >> GLIBC_RWLOCK_READER_SHIFT;
    else if (readers & GLIBC_RWLOCK_WRITE_LOCKED)
        ret->owner = as_tid(lock.at[snapshot->arch->word_bytes == 4 ? 7 : 6]);
    return true;
}

bool lock_layout_read_lock(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret)
{
    const size_t field = futex->value == AWAITING_WRITER ? RWLOCK_PHASE_FUTEX : RWLOCK_READERS;
    const bool fits = read_rwlock(snapshot, futex, field, ret);
    ret->read = lock_layout_read_lock;
    return fits;
}

bool lock_layout_write_lock(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret)
{
    const size_t field = futex->value == AWAITING_READERS ? RWLOCK_PHASE_FUTEX : RWLOCK_WRITERS_FUTEX;
    const bool fits = read_rwlock(snapshot, futex, field, ret);
    ret->read = lock_layout_write_lock;
    return fits;
}

bool lock_layout_is_semaphore(struct snapshot *snapshot, const struct futex *futex)
{
    /* A 64-bit target counts its waiters next to the value. A 32-bit one flags them in the value. */
    const bool is_wide = snapshot->arch->word_bytes == 8;
    struct fields semaphore;
    if (futex->command != FUTEX_WAIT_BITSET || futex->value != (is_wide ? 0 : 1) ||
        !read_fields(snapshot, futex->addr, 4, &semaphore))
        return false;
    const uint32_t waiters = semaphore.at[is_wide ? 1 : 3], sharing = semaphore.at[is_wide ? 2 : 1];
    return as_tid(waiters) > 0 && sharing == (futex->is_shared ? FUTEX_PRIVATE_FLAG : 0);
}

void lock_layout_joined(struct snapshot *snapshot, const struct futex *futex, pid_t ret[LOCK_JOIN_CANDIDATES])
{
    /* glibc waits on the id itself, which the kernel clears. musl waits on a state, two fields after it. */
    const uint32_t musl_joinable = 2;
    struct fields record = {0};
    if (!futex->is_shared && futex->value == musl_joinable)
        read_fields(snapshot, futex->addr - 2 * sizeof(uint32_t), 1, &record);
    ret[0] = futex->is_shared ? as_tid(futex->value) : 0;
    ret[1] = as_tid(record.at[0]);
}

bool lock_layout_is_record_of(const struct snapshot *snapshot, const struct futex *futex,
                              const struct thread *thread)
{
    /* Both libraries keep a thread's record above its stack, but for the main thread's. */
    const struct mapping *mapping = snapshot_find_mapping(snapshot, futex->addr);
    if (thread->tid == snapshot->pid || thread->stack.frames.count == 0)
        return futex->is_shared;
    const uint64_t sp = thread->stack.frames.items[thread->stack.frames.count - 1].sp;
    return mapping && sp >= mapping->start && sp < futex->addr;
}

pid_t lock_layout_own_tid(struct snapshot *snapshot, const struct thread *thread)
{
    /* gcore, run outside a container, writes the outer ids. glibc's record of the thread, which begins with
     * two pointers to itself on x86-64, has the inner one. */
    const uint64_t record = thread->thread_pointer, self_offset = 16, tid_offset = 0x2d0;
    uint64_t self, tid;
    if (snapshot->origin == SNAPSHOT_CORE && snapshot->arch == &arch_x86_64 && record &&
        snapshot_read_number(snapshot, record + self_offset, sizeof self, &self) && self == record &&
        snapshot_read_number(snapshot, record + tid_offset, sizeof(pid_t), &tid) && as_tid((uint32_t)tid))
        return (pid_t)tid;
    return thread->inner_tid;
}
