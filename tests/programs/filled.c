/* filled MIB THREADS: a heap of MIB that compresses as real ones do, and idle threads with their own arenas.
 * One more thread watches the clock, and on SIGUSR1 prints the longest that it was kept from that, in ms. */
#include <stdint.h>
#include <time.h>

#include "program.h"

static volatile sig_atomic_t is_asked;
static uint64_t *volatile heap;

static void ask(int signal)
{
    is_asked = signal;
}

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

FRAME void *watch_clock(void *unused)
{
    for (double last_ms = now_ms(), longest_ms = 0; keep_going;) {
        usleep(1000);
        const double late_ms = now_ms() - last_ms - 1;
        last_ms += late_ms + 1;
        longest_ms = late_ms > longest_ms ? late_ms : longest_ms;
        if (is_asked) {
            dprintf(STDOUT_FILENO, "%.1f\n", longest_ms);
            longest_ms = is_asked = 0;
        }
    }
    return unused;
}

FRAME void *idle(void *unused)
{
    void *volatile block = malloc(100);
    while (keep_going)
        pause();
    free(block);
    return unused;
}

int main(int argc, char **argv)
{
    const size_t count = argc == 3 ? ((size_t)atol(argv[1]) << 20) / sizeof *heap : 0;
    if (!count || !(heap = malloc(count * sizeof *heap)))
        return 1;
    uint64_t noise = 1;
    for (size_t i = 0; i < count; i++) {
        noise = noise * 6364136223846793005U + 1;
        heap[i] = i % 3 ? noise >> 57 : (uintptr_t)&heap[(noise >> 32) % count];
    }
    signal(SIGUSR1, ask);
    for (long i = atol(argv[2]); i > 0; i--)
        start_thread(idle, NULL);
    start_thread(watch_clock, NULL);
    park();
    return 0;
}
