/* The source of the seeds in fuzz/inputs/elf_image, each made with
 * CC -Os -g -nostdlib -shared -fdebug-prefix-map=$PWD=. -fPIC -fuse-ld=lld -Wl,-n,-e,main and the flags in
 * its name. */
volatile int counter;

static inline __attribute__((always_inline)) void count(int step)
{
    counter += step;
    if (__builtin_expect(counter > 100, 0))
        __builtin_trap();
}

int main(void)
{
    for (int i = 0; i < counter; i++)
        count(i);
    count(2);
    return counter;
}
