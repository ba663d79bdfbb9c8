/* The C half of crossing.go. */
#include <unistd.h>

void calledBack(void);
void wait_in_c(void);
void call_back(void);

void wait_in_c(void)
{
    for (;;)
        pause();
}

void call_back(void)
{
    calledBack();
    __asm__ volatile("");
}
