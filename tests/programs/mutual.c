/* mutual DEPTH [SEED]: ping and pong call each other DEPTH times; with a seed, in no regular order. */
#include "program.h"

static bool is_irregular;

FRAME void pong(long calls_left);

FRAME void ping(long calls_left)
{
    if (calls_left <= 0)
        park();
    else if (is_irregular && random() % 2)
        ping(calls_left - 1);
    else
        pong(calls_left - 1);
    NO_TAIL_CALL();
}

FRAME void pong(long calls_left)
{
    ping(calls_left - 1);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    is_irregular = argc > 2;
    if (is_irregular)
        srandom((unsigned)atoi(argv[2]));
    ping(atol(argv[1]));
    NO_TAIL_CALL();
    return 0;
}
