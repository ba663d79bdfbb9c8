#include "api/handle.h"

struct snapstack_error *snapstack_save(__attribute__((unused)) struct snapstack *handle, const char *path)
{
    return error_new(SNAPSTACK_ERR_UNSUPPORTED, "cannot save %s: saving is not built yet", path);
}
