/* crashes BUG [HANDLER]: a second thread dies of the bug, in a function of that name, after the handler. */
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "program.h"

/* The compiler and the analyzer must not see through these. */
static uint8_t *volatile nowhere;
static volatile uintptr_t wild = 0x12345000, beyond = (uintptr_t)UINT64_C(0x4141414141414140);
static volatile int zero, minus_one = -1, result;
static const char *handling = "";

#define BUG(name, statement)                                                                                 \
    FRAME void name(void)                                                                                    \
    {                                                                                                        \
        statement;                                                                                           \
        NO_TAIL_CALL();                                                                                      \
    }

FRAME void ping(void);

FRAME void pong(void)
{
    volatile uint8_t locals[100] = {0};
    if (keep_going)
        ping();
    result = locals[0];
}

BUG(ping, litter(1); pong())

static uint8_t *map_and_cut(void)
{
    const int fd = open("shrunk", O_CREAT | O_RDWR, 0600);
    return ftruncate(fd, 4096) == 0 ? mmap(NULL, 3 * 65536, PROT_READ, MAP_SHARED, fd, 0) : NULL;
}

static void free_twice(void)
{
    char *volatile block = malloc(24);
    free(block);
    free(block);
}

static void use_a_huge_frame(void)
{
    volatile uint8_t locals[4 << 20];
    locals[0] = 1;
    result = locals[0];
}

static void (*volatile huge_frame)(void) = use_a_huge_frame;

/* As an overrun of a buffer does. */
FRAME void overwrite_return_address(uintptr_t value)
{
    volatile uintptr_t *record = __builtin_frame_address(0);
    litter(1);
    for (size_t i = 1; i < 4; i++)
        record[i] = value;
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void survive_an_assertion(void)
{
    signal(SIGABRT, recover);
    if (sigsetjmp(recovery, true) == 0)
        assert(zero == 2);
    signal(SIGABRT, SIG_DFL);
}

BUG(null_return, overwrite_return_address(0))
BUG(wild_return, overwrite_return_address(wild))
BUG(give_up_later, survive_an_assertion(); abort())
BUG(null_read, result = nowhere[24])
BUG(null_write, nowhere[8] = 1)
BUG(null_call, ((void (*)(void))nowhere)())
BUG(null_in_libc, result = (int)strlen((char *)nowhere))
BUG(wild_write, *(char *)wild = 1)
BUG(wild_call, ((void (*)(void))wild)())
BUG(far_read, result = *(uint8_t *)beyond)
BUG(far_call, ((void (*)(void))beyond)())
BUG(read_only, *(volatile char *)"constant" = 1)
BUG(overflow, ping())
BUG(leap, huge_frame())
BUG(cut_file, result = map_and_cut()[131072])
BUG(divide, result = minus_one / zero)
BUG(divide_least, result = (INT_MIN + zero) / minus_one)
BUG(assertion, assert(zero == 1))
BUG(double_free, free_twice())
BUG(give_up, abort())
BUG(signal_self, raise(SIGSEGV))
#ifdef __aarch64__
BUG(illegal, __asm__ volatile(".inst 0"))
#else
BUG(illegal, __asm__ volatile("ud2"))
#endif

#define ENTRY(name)                                                                                          \
    {                                                                                                        \
#name, name                                                                                          \
    }

static struct bug {
    const char *name;
    void (*strike)(void);
} bugs[] = {
    ENTRY(null_read),   ENTRY(null_write),    ENTRY(null_call), ENTRY(null_in_libc), ENTRY(wild_write),
    ENTRY(wild_call),   ENTRY(far_read),      ENTRY(far_call),  ENTRY(read_only),    ENTRY(overflow),
    ENTRY(leap),        ENTRY(cut_file),      ENTRY(divide),    ENTRY(divide_least), ENTRY(assertion),
    ENTRY(double_free), ENTRY(give_up),       ENTRY(illegal),   ENTRY(signal_self),  ENTRY(null_return),
    ENTRY(wild_return), ENTRY(give_up_later),
};

static bool handles(const char *way)
{
    return strstr(handling, way) != NULL;
}

FRAME void on_crash(int number)
{
    signal(number, SIG_DFL);
    if (handles("abort"))
        abort();
    if (handles("fault"))
        *(volatile char *)wild = 1;
    if (handles("kill")) {
        kill(getpid(), number);
        sleep(60);
    }
    raise(number);
    NO_TAIL_CALL();
}

/* The words of HANDLER: raise, abort, kill or fault; and any of info, nodefer and altstack. */
static void install_handler(void)
{
    static char spare_stack[128 * 1024];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    const struct sigaction action = {
        .sa_handler = on_crash,
        .sa_flags = (handles("info") ? SA_SIGINFO : 0) | (handles("nodefer") ? SA_NODEFER : 0) | SA_ONSTACK,
    };
    if (handles("altstack"))
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
}

FRAME void *victim(void *argument)
{
    const struct bug *bug = argument;
    if (*handling)
        install_handler();
    dprintf(STDOUT_FILENO, "victim %ld\n", (long)syscall(SYS_gettid));
    bug->strike();
    NO_TAIL_CALL();
    return NULL;
}

int main(int argc, char **argv)
{
    handling = argc > 2 ? argv[2] : "";
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_attr_setguardsize(&attributes, 8 << 20);
    for (size_t i = 0; argc > 1 && i < sizeof bugs / sizeof *bugs; i++) {
        pthread_t thread;
        if (strcmp(bugs[i].name, argv[1]) == 0 && pthread_create(&thread, &attributes, victim, &bugs[i]) == 0)
            pthread_join(thread, NULL);
    }
    return 1;
}
