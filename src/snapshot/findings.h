/* What threads wait for and why a process died. Analysis works these out from memory that will vanish, so
 * they are plain data that a saved file can keep. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct wait {
    const char *phrase; /* "pipe:[1234] (fd 3)"; NULL if the thread does not wait, or we cannot tell */
    const char *lock;   /* "mutex ledger", if it waits for a lock */
    pid_t owner_tid;    /* the thread that holds that lock, or 0 */
    bool is_confirmed;  /* this wait and the others of its cycle held at one instant */
};

/* The signal that ended the process, as the core tells it. */
struct fatal_signal {
    int number; /* 0 if there is none */
    pid_t tid;
    bool has_info; /* whether the rest is known */
    int code;
    uint64_t address; /* for a fault */
    pid_t sender_pid; /* for a signal that was sent */
};

/* What analysis makes of it. Strings are NULL where nothing was established. */
struct crash {
    struct fatal_signal signal; /* the first fault, even if a handler raised another signal */
    const char *cause;
    const char *message; /* of a failed assertion or heap check */
    const char *instruction;
    const char *signature;
};
