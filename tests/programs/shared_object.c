/* A library: callback < hidden_step < exported_entry. -DREBUILT gives the same layout under other names. */
#include "program.h"

#ifdef REBUILT
#define hidden_step rebuilt_one
#endif

void exported_entry(void (*callback)(void));

FRAME void hidden_step(void (*callback)(void))
{
    callback();
    NO_TAIL_CALL();
}

void exported_entry(void (*callback)(void))
{
    hidden_step(callback);
    NO_TAIL_CALL();
}
