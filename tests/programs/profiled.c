/* profiled MODE [ARG...]: work whose shares are known, and that changes while it is sampled. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>

#include "program.h"

static long read_us(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

FRAME void burn(long cpu_us)
{
    for (const long end_us = read_us(CLOCK_THREAD_CPUTIME_ID) + cpu_us;
         read_us(CLOCK_THREAD_CPUTIME_ID) < end_us;)
        for (int i = 0; i < 20000; i++)
            NO_TAIL_CALL();
}

#define BURNER(name)                                                                                         \
    FRAME void name(long cpu_us)                                                                             \
    {                                                                                                        \
        burn(cpu_us);                                                                                        \
        NO_TAIL_CALL();                                                                                      \
    }

BURNER(in_parent)
BURNER(in_child)
BURNER(in_grandchild)
BURNER(before_exec)
BURNER(in_short_life)

FRAME void *asleep(void *unused)
{
    while (keep_going)
        pause();
    return unused;
}

/* periodic: three quarters of each 2 ms in one function and the rest in another, beside a sleeping thread. */
static bool is_in_long_phase(void)
{
    return read_us(CLOCK_MONOTONIC) % 2000 < 1500;
}

FRAME void long_phase(void)
{
    while (is_in_long_phase())
        NO_TAIL_CALL();
}

FRAME void short_phase(void)
{
    while (!is_in_long_phase())
        NO_TAIL_CALL();
}

static void periodic(void)
{
    start_thread(asleep, NULL);
    say_ready();
    while (keep_going) {
        long_phase();
        short_phase();
    }
}

/* bursts: short spells of work between naps, each in two equal halves. */
BURNER(first_half)
BURNER(second_half)

static void bursts(void)
{
    for (say_ready(); keep_going; usleep(1000)) {
        first_half(150);
        second_half(150);
    }
}

/* crowded: two threads on one CPU, of which one has a tenth of the other's weight. */
FRAME void *starved(void *unused)
{
    if (nice(10) == -1)
        abort();
    while (keep_going)
        NO_TAIL_CALL();
    return unused;
}

FRAME void favoured(void)
{
    while (keep_going)
        NO_TAIL_CALL();
}

static void crowded(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    start_thread(starved, NULL);
    say_ready();
    favoured();
}

/* spinner: at each SIGUSR1, prints the percentage of the time since the last one in which it did not get on.
 */
static volatile sig_atomic_t is_asked;

static void ask(__attribute__((unused)) int number)
{
    is_asked = 1;
}

static void spinner(void)
{
    signal(SIGUSR1, ask);
    for (say_ready(); keep_going; is_asked = 0) {
        const long began_us = read_us(CLOCK_MONOTONIC);
        long last_us = began_us, lost_us = 0;
        while (!is_asked) {
            const long now_us = read_us(CLOCK_MONOTONIC);
            lost_us += now_us - last_us > 1 ? now_us - last_us : 0;
            last_us = now_us;
        }
        dprintf(STDOUT_FILENO, "%.2f\n", 100.0 * (double)lost_us / (double)(last_us - began_us));
    }
}

/* churn: one short-lived thread after another. */
FRAME void *short_life(void *unused)
{
    in_short_life(2000);
    return unused;
}

static void churn(void)
{
    say_ready();
    while (keep_going)
        pthread_join(start_thread(short_life, NULL), NULL);
}

/* family: three generations. The child is forked by a thread other than the main one. */
static void in_new_process(void (*work)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void be_grandchild(void)
{
    in_grandchild(150000);
}

static void be_child(void)
{
    in_child(150000);
    in_new_process(be_grandchild);
}

static void *have_child(void *unused)
{
    in_new_process(be_child);
    return unused;
}

/* blink: spends 300 ms of CPU time in processes that end at once. */
static void do_nothing(void)
{
}

static void blink(void)
{
    for (struct tms used = {0}; used.tms_cutime + used.tms_cstime < sysconf(_SC_CLK_TCK) * 3 / 10;
         times(&used))
        in_new_process(do_nothing);
}

/* swap LIBRARY LIBRARY: runs two in turn, many times, from the same path, inode and address. */
static void run_plugin(const char *source, long cpu_us)
{
    static char image[1 << 20];
    const int from = open(source, O_RDONLY), to = open("loaded.so", O_WRONLY | O_CREAT, 0700);
    const ssize_t size = read(from, image, sizeof image);
    if (size <= 0 || write(to, image, (size_t)size) != size || close(from) != 0 || close(to) != 0)
        abort();
    void *library = dlopen("./loaded.so", RTLD_NOW);
    void (*entry)(void (*)(long), long) = library ? dlsym(library, "plugin_entry") : NULL;
    if (!entry)
        abort();
    entry(burn, cpu_us);
    dlclose(library);
}

FRAME void load_first(const char *path, long cpu_us)
{
    run_plugin(path, cpu_us);
    NO_TAIL_CALL();
}

FRAME void load_second(const char *path, long cpu_us)
{
    run_plugin(path, cpu_us);
    NO_TAIL_CALL();
}

/* jit: generates code, then other code in its place, then moves that; and tells a perf map each time. */
static void run_generated(uint8_t *place, const char *name)
{
    /* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
    memcpy(place, code, sizeof code);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "a");
    if (!map || fprintf(map, "%lx %zx %s\n", (unsigned long)place, sizeof code, name) < 0 || fclose(map) != 0)
        abort();
    ((void (*)(long, void (*)(long)))place)(150000, burn);
    if (strcmp(name, "moved") == 0)
        unlink(path);
}

static uint8_t *new_code_page(void)
{
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

#define STAGE(function, name)                                                                                \
    FRAME void function(uint8_t *place)                                                                      \
    {                                                                                                        \
        run_generated(place, name);                                                                          \
        NO_TAIL_CALL();                                                                                      \
    }

STAGE(first_stage, "original")
STAGE(second_stage, "</script>;<b id=injected>\033[2J 42")
STAGE(third_stage, "moved")

/* mazes: 500 threads, each of which naps at the end of one random path after another. */
FRAME void maze(uint64_t turns, int depth);

#define TURN(name)                                                                                           \
    FRAME void name(uint64_t turns, int depth)                                                               \
    {                                                                                                        \
        maze(turns, depth);                                                                                  \
        NO_TAIL_CALL();                                                                                      \
    }

TURN(north)
TURN(south)
TURN(east)
TURN(west)

FRAME void maze(uint64_t turns, int depth)
{
    static void (*const ways[])(uint64_t, int) = {north, south, east, west};
    if (depth > 0)
        ways[turns % 4](turns / 4, depth - 1);
    else
        usleep(20000);
    NO_TAIL_CALL();
}

static void *wander(void *unused)
{
    while (keep_going)
        maze((uint64_t)random(), 12);
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "periodic") == 0) {
        periodic();
    } else if (strcmp(mode, "bursts") == 0) {
        bursts();
    } else if (strcmp(mode, "crowded") == 0) {
        crowded();
    } else if (strcmp(mode, "spinner") == 0) {
        spinner();
    } else if (strcmp(mode, "churn") == 0) {
        churn();
    } else if (strcmp(mode, "family") == 0) {
        in_parent(150000);
        pthread_join(start_thread(have_child, NULL), NULL);
    } else if (strcmp(mode, "blink") == 0) {
        blink();
    } else if (strcmp(mode, "exec") == 0) {
        before_exec(150000);
        execv(argv[2], argv + 2);
    } else if (strcmp(mode, "swap") == 0) {
        const long turn_us = strtol(argv[4], NULL, 10);
        for (long spent_us = 0; spent_us < 300000; spent_us += turn_us) {
            load_first(argv[2], turn_us);
            load_second(argv[3], turn_us);
        }
    } else if (strcmp(mode, "jit") == 0) {
        uint8_t *place = new_code_page();
        first_stage(place);
        second_stage(place);
        third_stage(new_code_page());
    } else if (strcmp(mode, "mazes") == 0) {
        for (int i = 0; i < 500; i++)
            start_thread(wander, NULL);
        park();
    }
    return 0;
}
