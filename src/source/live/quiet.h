/* Proving with one read that none of a profile's many idle threads has run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct capture;

/* A zeroed one knows nothing. */
struct quiet_watch {
    uint64_t cpu_time_ns; /* no more than the quiet threads had used when each was last looked at */
    uint64_t doubt_until_ns;
};

/* Sets is_quiet on the threads that have long been blocked, and tells whether these are still unmoved. If
 * not, each must be looked at. */
bool quiet_holds(struct capture *capture);

/* One that was quiet has moved. */
void quiet_disturbed(struct quiet_watch *watch);
