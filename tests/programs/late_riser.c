/* late_riser THREADS: so many sleep for ever. One more moves to another wait on SIGUSR1. */
#include "tally.h"

FRAME void *sleeper(void *unused)
{
    while (keep_going)
        pause();
    return unused;
}

FRAME void before_waking(void)
{
    const sigset_t set = only_signal(TALLY_SIGNAL);
    sigwaitinfo(&set, NULL);
    NO_TAIL_CALL();
}

FRAME void after_waking(void)
{
    while (keep_going)
        pause();
}

FRAME void *riser(void *unused)
{
    before_waking();
    after_waking();
    return unused;
}

int main(int argc, char **argv)
{
    block_tally_signal();
    for (long left = atol(argv[argc - 1]); left > 0; left--)
        start_thread(sleeper, NULL);
    start_thread(riser, NULL);
    park();
    return 0;
}
