/* odd_frames NAME: a thread stays in that function of odd_frames.s. */
#include "program.h"

size_t resting_count;

void before_prologue(void);
void below_frame(void);
void reloading_stub(void);
void strands_record(void);
void unnamed(void);
void newborn(void);
void enter_sigreturn(int number);

FRAME void trap(void)
{
    sigaction(SIGILL, &(struct sigaction){.sa_handler = enter_sigreturn}, NULL);
    __builtin_trap();
}

static const struct scene {
    const char *name;
    void (*function)(void);
} scenes[] = {
    {"before_prologue", before_prologue},
    {"below_frame", below_frame},
    {"reloading_stub", reloading_stub},
    {"strands_record", strands_record},
    {"unnamed", unnamed},
    {"newborn", newborn},
    {"sigreturn", trap},
};

FRAME void *run(void *scene)
{
    ((const struct scene *)scene)->function();
    NO_TAIL_CALL();
    return NULL;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (argc == 2 && strcmp(argv[1], scenes[i].name) == 0)
            start_thread(run, (void *)&scenes[i]);
    while (!__atomic_load_n(&resting_count, __ATOMIC_SEQ_CST))
        usleep(1000);
    park();
}
