#include "source/live/sampler.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/host.h"
#include "base/clock.h"

#define RING_BYTES (64 * KIB)
/* The kernel allows no less. Where a tick in the kernel yields nothing, the timer goes on, and must leave the
 * thread time to get out. */
#define DELAY_NS (10 * NS_PER_US)
#define USER_CODE_DELAY_NS (30 * NS_PER_US)

static size_t mapped_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE) + RING_BYTES;
}

static int open_event(pid_t tid, enum sampler_reach reach)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = reach == SAMPLER_USER_CODE ? USER_CODE_DELAY_NS : DELAY_NS,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = host_perf_register_mask(),
        .sample_stack_user = SAMPLE_STACK_BYTES,
        .wakeup_events = 1,
        .disabled = true,
        .exclude_kernel = reach == SAMPLER_USER_CODE,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void empty_slot(struct sampler *sampler)
{
    munmap(sampler->ring, mapped_bytes());
    close(sampler->fd);
    *sampler = (struct sampler){0};
}

static bool is_empty(const struct sampler_pool *pool)
{
    for (size_t i = 0; i < MOST_SAMPLERS; i++)
        if (pool->slots[i].thread)
            return false;
    return true;
}

static bool fill_slot(struct sampler_pool *pool, struct sampler *slot, const struct thread *thread,
                      int fd_limit)
{
    CLEANUP(closep) int fd = open_event(thread->tid, pool->reach);
    if (fd < 0 && errno == EACCES && pool->reach == SAMPLER_ANYWHERE)
        fd = open_event(thread->tid, pool->reach = SAMPLER_USER_CODE);
    if (fd < 0)
        return false;
    errno = EMFILE;
    if (fd >= fd_limit && !is_empty(pool))
        return false;
    void *ring = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return false;
    *slot = (struct sampler){.thread = thread, .fd = TAKE_FD(fd), .ring = ring, .armed_ns = clock_now_ns()};
    return true;
}

/* NULL finds a free slot. */
struct sampler *sampler_find(struct sampler_pool *pool, const struct thread *thread)
{
    for (size_t i = 0; i < MOST_SAMPLERS; i++)
        if (pool->slots[i].thread == thread)
            return &pool->slots[i];
    return NULL;
}

static bool evict_oldest(struct sampler_pool *pool)
{
    struct sampler *oldest = NULL;
    for (struct sampler *slot = pool->slots; slot < pool->slots + MOST_SAMPLERS; slot++)
        if (slot->thread && !slot->is_armed && (!oldest || slot->armed_ns < oldest->armed_ns))
            oldest = slot;
    if (oldest)
        empty_slot(oldest);
    return oldest;
}

struct sampler *sampler_open(struct sampler_pool *pool, const struct thread *thread, int fd_limit)
{
    struct sampler *slot = sampler_find(pool, thread);
    if (slot || pool->reach == SAMPLER_DENIED)
        return slot;
    do {
        slot = sampler_find(pool, NULL);
        if (slot && fill_slot(pool, slot, thread, fd_limit))
            return slot;
        if (slot && errno == ESRCH)
            return NULL;
    } while (evict_oldest(pool));
    if (is_empty(pool))
        pool->reach = SAMPLER_DENIED;
    return NULL;
}

static uint64_t ring_head(const struct sampler *sampler)
{
    return __atomic_load_n(&sampler->ring->data_head, __ATOMIC_ACQUIRE);
}

static void drain(struct sampler *sampler)
{
    const uint64_t head = ring_head(sampler);
    if (head != sampler->ring->data_tail)
        sampler->has_credit = false;
    __atomic_store_n(&sampler->ring->data_tail, head, __ATOMIC_RELEASE);
}

void sampler_arm(struct sampler *sampler)
{
    drain(sampler);
    /* A refresh adds to the number of samples after which the kernel turns the event off. */
    ioctl(sampler->fd, sampler->has_credit ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH,
          sampler->has_credit ? 0 : 1);
    sampler->has_credit = sampler->is_armed = true;
    sampler->armed_ns = clock_now_ns();
}

static void copy_from_ring(const struct sampler *sampler, uint64_t position, void *buffer, size_t size)
{
    const uint8_t *data = (const uint8_t *)sampler->ring + sampler->ring->data_offset;
    const size_t offset = position % RING_BYTES, first = MIN(size, RING_BYTES - offset);
    memcpy(mempcpy(buffer, data + offset, first), data, size - first);
}

/* After its header a sample holds the ABI, the registers, the room for the stack, the stack, and how much of
 * that room was filled. */
static bool read_sample(const struct sampler *sampler, uint64_t position, const struct arch *arch,
                        uint64_t stack_bytes, struct thread *thread)
{
    uint64_t words[1 + REGISTER_LIMIT + 1], filled_bytes;
    copy_from_ring(sampler, position, words, sizeof words);
    struct cursor record = cursor_over(words, sizeof words);
    if (cursor_u64(&record) != (arch->word_bytes == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32))
        return false;
    struct registers registers;
    host_read_perf_registers(arch, &record, &registers);
    const uint64_t room_bytes = cursor_u64(&record), stack_position = position + record.position;
    copy_from_ring(sampler, stack_position + room_bytes, &filled_bytes, sizeof filled_bytes);

    thread_drop_regions(thread);
    const struct region *region = thread_add_region(thread, registers.values[arch->sp],
                                                    MIN(MIN(filled_bytes, room_bytes), stack_bytes));
    if (region)
        copy_from_ring(sampler, stack_position, region->bytes, region->size);
    thread->registers = registers;
    thread->call.present = false;
    thread->state = 'R';
    return true;
}

bool sampler_collect(struct sampler *sampler, const struct arch *arch, uint64_t stack_bytes,
                     struct thread *thread)
{
    struct perf_event_header header;
    for (uint64_t position = sampler->ring->data_tail; position < ring_head(sampler);
         position += header.size) {
        copy_from_ring(sampler, position, &header, sizeof header);
        if (header.type == PERF_RECORD_SAMPLE &&
            read_sample(sampler, position + sizeof header, arch, stack_bytes, thread)) {
            drain(sampler);
            return true;
        }
    }
    return false;
}

void sampler_disarm(struct sampler *sampler)
{
    ioctl(sampler->fd, PERF_EVENT_IOC_DISABLE, 0);
    sampler->is_armed = false;
}

void sampler_forget(struct sampler_pool *pool, const struct thread *thread)
{
    struct sampler *sampler = sampler_find(pool, thread);
    if (sampler)
        empty_slot(sampler);
}
