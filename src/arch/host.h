/* How this machine's kernel shows the registers of a live thread. */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"

/* The architecture of this machine's 32-bit programs; NULL if we do not know it. */
const struct arch *host_compat_arch(void);

/* The notes of one thread in a core: its status, and each set of registers that this CPU has. */
uint64_t host_core_thread_bytes(const struct arch *arch);

/* perf's sample_regs_user, and the values that a sample then holds. Check the cursor afterwards. */
uint64_t host_perf_register_mask(void);
void host_read_perf_registers(const struct arch *arch, struct cursor *values, struct registers *ret);

/* The rest act on a thread in a ptrace stop. */

bool host_read_registers(const struct arch *arch, pid_t tid, struct registers *registers,
                         struct system_call *call, uint64_t *thread_pointer);

/* Whether a stopped thread's registers tell which call it has just left, and with which arguments. */
bool host_shows_interrupted_call(void);

/* Has the thread make the call again that has just failed with EINTR. */
void host_repeat_call(pid_t tid, const struct system_call *call);
