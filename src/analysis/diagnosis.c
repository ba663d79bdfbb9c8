#include "analysis/diagnosis.h"

#include "analysis/crash.h"
#include "analysis/deadlock.h"
#include "analysis/wait.h"

struct snapstack_error *diagnosis_examine(struct snapshot *snapshot, struct unwinder *unwinder,
                                          struct symbol_scope *symbols)
{
    wait_examine(snapshot, unwinder, symbols);
    TRY(deadlock_confirm(snapshot));
    crash_examine(snapshot, unwinder, symbols);
    return NULL;
}

struct snapstack_error *diagnosis_conclude(struct snapshot *snapshot, struct diagnosis *ret)
{
    return deadlock_find_confirmed(snapshot, ret);
}

bool diagnosis_is_deadlocked(const struct diagnosis *diagnosis, const struct thread *thread)
{
    return diagnosis->deadlock_count > 0 && thread->wait.is_confirmed;
}
