/* Our own vDSO. A process of our architecture has the same one, and reading ours brings none of its pages in.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

static inline bool vdso_read_own(uint64_t offset, void *buffer, size_t size)
{
    const struct iovec to = {buffer, size}, from = {(void *)(getauxval(AT_SYSINFO_EHDR) + offset), size};
    return process_vm_readv(gettid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}
