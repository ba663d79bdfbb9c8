#include "api/handle.h"

struct snapstack_error *target_second_opinion(__attribute__((unused)) struct snapstack *handle,
                                              __attribute__((unused)) struct target *target)
{
    return error_new(SNAPSTACK_ERR_UNSUPPORTED, "the second unwinder is not built yet");
}
