/* A library that calls back through a function named by -DINNER. All builds have the same layout,
 * unless -DSHIFTED. */
#ifndef INNER
#define INNER first_inner
#endif

void plugin_entry(void (*work)(long), long cpu_us);

__attribute__((noinline)) static void INNER(void (*work)(long), long cpu_us)
{
#ifdef SHIFTED
    __asm__ volatile("nop; nop; nop");
#endif
    work(cpu_us);
    __asm__ volatile("" ::: "memory");
}

void plugin_entry(void (*work)(long), long cpu_us)
{
    INNER(work, cpu_us);
    __asm__ volatile("" ::: "memory");
}
