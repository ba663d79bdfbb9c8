#include "snapshot/findings.h"

#include <signal.h>

#include "base/number.h"

/* The numbers are the same on all our architectures. */
const char *fatal_signal_name(int number)
{
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS",
    };
    return (size_t)number < ARRAY_COUNT(names) ? names[number] : NULL;
}
