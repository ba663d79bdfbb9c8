/* Samples a thread by its own CPU time, for CPU profiles.
 *
 * A look from outside finds a thread that works in short bursts mostly at their start, where it waits to be
 * woken or for a CPU. So a thread that uses CPU time gets a sampler that is left running, and each look picks
 * up what that has caught since the last. */
#pragma once

#include "source/live/sampler.h"

struct capture;

/* A zeroed one is off. */
struct tickers {
    uint64_t period_ns;
    unsigned short dice[3];
    struct sampler_pool pool;
};

/* A period of 0 turns them off. Those of threads that have gone quiet are closed. */
void ticker_set_period(struct tickers *tickers, uint64_t period_ns);

/* For a thread that was just looked at. If it has a ticker, settles it: with the sample, or not taken. */
void ticker_take(struct capture *capture, struct thread *thread);
