/* awkward MODE [NUMBER]: a process in a state that stack tools find hard. See modes, at the end. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "tally.h"

#ifdef SECOND_PROGRAM
#define first_program second_program
#endif

static char **arguments;
static long number;
static atomic_long harm, work;

FRAME void spin(void)
{
    say_ready();
    while (keep_going)
        NO_TAIL_CALL();
}

FRAME void *spinner(void *unused)
{
    while (keep_going)
        NO_TAIL_CALL();
    return unused;
}

FRAME void *survivor(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    park();
    return NULL;
}

static void main_exits(void)
{
    start_thread(survivor, (void *)pthread_self());
    pthread_exit(NULL);
}

FRAME void in_vfork(void)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        park();
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    NO_TAIL_CALL();
}

FRAME void *brief(void *unused)
{
    usleep(1000);
    return unused;
}

FRAME void churn(void)
{
    for (say_ready(); keep_going; usleep(100))
        pthread_detach(start_thread(brief, NULL));
}

static atomic_long received;

static void receive(int signal)
{
    (void)signal;
    received++;
}

/* Each signal is sent when the last has arrived, so a lost one ends the work and a second copy is harm. */
FRAME void *sender(void *receiver)
{
    while (keep_going) {
        pthread_kill((pthread_t)receiver, SIGRTMIN);
        pthread_detach(start_thread(brief, NULL));
        work++;
        for (const int64_t began_us = now_us(); received < work && now_us() - began_us < 30000000;)
            usleep(20);
        harm += received != work;
    }
    return NULL;
}

static void signals(void)
{
    block_tally_signal();
    signal(SIGRTMIN, receive);
    start_thread(sender, (void *)start_thread(spinner, NULL));
    serve_tally(&harm, &work);
}

FRAME void *first_program(void *executes)
{
    if (executes) {
        usleep((useconds_t)number);
        execl(arguments[3], arguments[3], "execs", arguments[2], arguments[0], NULL);
    }
    while (keep_going)
        pause();
    return NULL;
}

/* execs PAUSE_US OTHER: this program and the other execute each other for ever, from a second thread. */
static void execs(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    if (!getenv("AWKWARD_IS_READY") && setenv("AWKWARD_IS_READY", "1", 1) == 0)
        say_ready();
    start_thread(first_program, NULL);
    start_thread(first_program, arguments);
    first_program(NULL);
}

FRAME void alone_in_here(void)
{
    compute(20);
    NO_TAIL_CALL();
}

FRAME void *take_turns(void *unused)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    while (keep_going) {
        pthread_mutex_lock(&turn);
        alone_in_here();
        pthread_mutex_unlock(&turn);
        compute(5);
    }
    return unused;
}

static void turns(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(take_turns, NULL);
    park();
}

/* Spins if the number is not 0. */
FRAME void stay(void)
{
    if (number)
        spin();
    else
        park();
    NO_TAIL_CALL();
}

FRAME void descend(int depth)
{
    volatile char locals[4000];
    locals[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else
        stay();
    locals[1] = locals[0];
}

FRAME void deep(void)
{
    descend(100);
    NO_TAIL_CALL();
}

#define HEAP_BYTES ((size_t)1 << 30)
#define STACK_BYTES ((size_t)1 << 20)

static char *heap;

FRAME void on_signal(int signal)
{
    (void)signal;
    stay();
    NO_TAIL_CALL();
}

FRAME void *heap_dweller(void *unused)
{
    sigaltstack(&(stack_t){.ss_sp = heap, .ss_size = STACK_BYTES}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR2);
    NO_TAIL_CALL();
    return unused;
}

/* A thread's stack and its signal stack lie far apart in one huge mapping. */
static void heap_stacks(void)
{
    heap = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, heap + HEAP_BYTES / 2, STACK_BYTES);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, heap_dweller, NULL) == 0)
        pthread_join(thread, NULL);
}

static void odd_name(void)
{
    prctl(PR_SET_NAME, "a) R (\n\033[2J\xff");
    park();
}

static void not_dumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    park();
}

static void mappings(void)
{
    for (long i = 0; i < number; i++)
        if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            abort();
    park();
}

static void zombie(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    dprintf(STDOUT_FILENO, "%d\n", child);
    park();
}

static const struct {
    const char *name;
    void (*run)(void);
} modes[] = {
    {"main-exits", main_exits},
    {"vfork", in_vfork},
    {"churn", churn},
    {"signals", signals},
    {"execs", execs},
    {"turns", turns},
    {"stay", stay},
    {"deep", deep},
    {"heap-stacks", heap_stacks},
    {"odd-name", odd_name},
    {"not-dumpable", not_dumpable},
    {"mappings", mappings},
    {"zombie", zombie},
};

int main(int argc, char **argv)
{
    arguments = argv;
    number = argc > 2 ? atol(argv[2]) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    return 1;
}
