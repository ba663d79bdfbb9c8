/* A library to preload, which adds 300 idle threads to any program. */
#include "program.h"

FRAME void *stand_by(void *unused)
{
    prctl(PR_SET_NAME, "extra");
    while (keep_going)
        pause();
    return unused;
}

__attribute__((constructor)) static void start_extras(void)
{
    /* The program's own threads get its signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (int i = 0; i < 300; i++)
        start_thread(stand_by, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
