/* Judging a step that no table vouches for. */
#pragma once

#include "unwind/insight.h"
#include "unwind/step.h"

enum verdict {
    VERDICT_FALSE,
    VERDICT_OPEN, /* nothing speaks against it, but the walk cannot go on from there */
    VERDICT_SOUND,
};

/* Enough to show a step that lands amid other data; and enough to get past any stale frames. */
#define CHECK_FEW_FRAMES 3
#define CHECK_MANY_FRAMES 256

/* Whether the call that returns to the caller can have led to the frame. */
enum reach check_link(struct walk *walk, const struct position *frame, const struct position *caller);

/* Checks the link, and those of so many frames further out. */
enum verdict check_chain(struct walk *walk, const struct position *frame, const struct position *caller,
                         int frame_count);
