/* Names of signals and their codes, which are the same on all our architectures. */
#include "analysis/crash.h"

struct crash_name crash_signal_name(int number)
{
    struct crash_name name;
    if (fatal_signal_name(number))
        snprintf(name.text, sizeof name.text, "%s", fatal_signal_name(number));
    else
        snprintf(name.text, sizeof name.text, "signal %d", number);
    return name;
}

static const char *find_code_name(int number, int code)
{
    static const char *const by_signal[][10] = {
        [SIGILL] = {NULL, "ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG",
                    "ILL_COPROC", "ILL_BADSTK"},
        [SIGTRAP] = {NULL, "TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT"},
        [SIGBUS] = {NULL, "BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"},
        [SIGFPE] = {NULL, "FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES",
                    "FPE_FLTINV", "FPE_FLTSUB"},
        [SIGSEGV] = {NULL, "SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", [8] = "SEGV_MTEAERR",
                     "SEGV_MTESERR"},
        [SIGSYS] = {NULL, "SYS_SECCOMP", "SYS_USER_DISPATCH"},
    };
    static const char *const senders[] = {"SI_USER",    "SI_QUEUE", "SI_TIMER", "SI_MESGQ",
                                          "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL"};
    if (code == SI_KERNEL)
        return "SI_KERNEL";
    if (code <= 0)
        return code > -(int)ARRAY_COUNT(senders) ? senders[-code] : NULL;
    if ((size_t)number >= ARRAY_COUNT(by_signal) || (size_t)code >= ARRAY_COUNT(by_signal[0]))
        return NULL;
    return by_signal[number][code];
}

struct crash_name crash_code_name(const struct fatal_signal *signal)
{
    const char *text = find_code_name(signal->number, signal->code);
    struct crash_name name;
    if (text)
        snprintf(name.text, sizeof name.text, "%s", text);
    else
        snprintf(name.text, sizeof name.text, "code %d", signal->code);
    return name;
}

bool crash_was_sent(const struct fatal_signal *signal)
{
    return signal->has_info &&
           (signal->code == SI_USER || signal->code == SI_TKILL || signal->code == SI_QUEUE);
}
