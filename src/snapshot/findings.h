/* What threads wait for and why a process died. Analysis works these out from memory that will vanish, so
 * they are plain data that a saved file can keep. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct wait {
    /* Completes "waits for": "data from pipe:[1234] (fd 3)". NULL if it does not wait, or we cannot tell. */
    const char *phrase;
    const char *lock;  /* "mutex ledger", if it waits for a lock */
    pid_t owner_tid;   /* the thread that holds that lock, or without a lock the one being joined; or 0 */
    bool is_timed;     /* the wait for that thread gives up by itself */
    bool is_confirmed; /* this wait and the others of its cycle held at one instant */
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

/* "SIGSEGV"; NULL for a signal that does not end a process with a core. */
const char *fatal_signal_name(int number);

/* What analysis makes of it. Strings are NULL where nothing was established. */
struct crash {
    struct fatal_signal signal; /* the first fault, even if a handler raised another signal */
    int final_signal;           /* the one that a handler then ended the process with, or 0 */
    bool has_address;           /* whether signal.address is known, which it can be without has_info */
    uint32_t frame_index;       /* the frame to blame, in the thread signal.tid; may be past the last */
    const char *cause;
    const char *message; /* of a failed assertion or heap check, or an exception's */
    const char *instruction;
    const char *signature;
};
