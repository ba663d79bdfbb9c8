// park < shop::Cart<int>::total < shop::checkout (inlined) < main, beside a large function that is never
// used.
#include <sys/prctl.h>
#include <unistd.h>

static volatile int counter;

#define TIMES_16(x) x x x x x x x x x x x x x x x x
void never_used()
{
    TIMES_16(TIMES_16(TIMES_16(counter = 1;)))
}

extern "C" __attribute__((noinline)) void park()
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    for (long written = write(STDOUT_FILENO, "ready\n", 6); written;)
        pause();
}

namespace shop
{
template <class T> struct Cart {
    __attribute__((noinline)) T total(T base)
    {
        park(); // in total
        return base + counter;
    }
};

__attribute__((always_inline)) inline int checkout(int discount)
{
    return Cart<int>().total(counter) - discount; // in checkout
}
} // namespace shop

int main()
{
    return shop::checkout(counter) + counter; // in main
}
