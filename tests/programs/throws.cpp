// throws MODE: dies of an exception, or deadlocks on two std::mutex.
#include <atomic>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "program.h"

namespace shop
{
struct sold_out : std::out_of_range {
    using std::out_of_range::out_of_range;
};
std::mutex stock, till;
} // namespace shop

static std::atomic<int> holding;

FRAME void order()
{
    throw shop::sold_out("no more tea");
}

FRAME void count()
{
    throw 7;
}

FRAME void promise_not_to() noexcept
{
    order();
}

FRAME void lock_both(std::mutex *first, std::mutex *second)
{
    const std::lock_guard<std::mutex> outer(*first);
    for (holding++; holding < 2;)
        usleep(1000);
    const std::lock_guard<std::mutex> inner(*second); // the second lock
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    const std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "class")
        order();
    if (mode == "int")
        count();
    if (mode == "noexcept")
        promise_not_to();
    if (mode == "terminate")
        std::terminate();
    std::thread(lock_both, &shop::stock, &shop::till).detach();
    std::thread([] {
        const std::lock_guard<std::mutex> outer(shop::till);
        for (holding++; holding < 2;)
            usleep(1000);
        const std::lock_guard<std::mutex> inner(shop::stock); // the lambda's lock
    }).detach();
    while (holding < 2)
        usleep(1000);
    park();
}
