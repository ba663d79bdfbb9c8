/* The C half of crossing.go. */
#include <signal.h>
#include <unistd.h>

void calledBack(void);
void wait_in_c(void);
void call_back(void);

void wait_in_c(void)
{
    /* Go's handler would leave no core. */
    signal(SIGABRT, SIG_DFL);
    for (;;)
        pause();
}

void call_back(void)
{
    calledBack();
    __asm__ volatile("");
}
