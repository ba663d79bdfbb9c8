// Megabytes of DWARF from one file. Many copies of it link into one program, and form one stack: each
// calls a later one from inside the standard library.
#include <algorithm>
#include <functional>
#include <regex>
#include <sys/prctl.h>
#include <unistd.h>

using step = void (*)(const void *next);
extern const step __start_steps[], __stop_steps[];

// Only every so many copies are on the stack, as in a real program.
constexpr int copies_per_frame = 10;

static void run_step(const void *place)
{
    const step *next = static_cast<const step *>(place) + copies_per_frame;
    std::vector<std::string> words = {"a", "b"};
    std::sort(words.begin(), words.end(), [&](const std::string &left, const std::string &right) {
        if (next < __stop_steps)
            (*next)(next);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        if (write(STDOUT_FILENO, "ready\n", 6) == 6)
            pause();
        return std::regex_match(left, std::regex(right));
    });
}

__attribute__((used, section("steps"))) static const step own_step = run_step;

__attribute__((weak)) int main()
{
    __start_steps[0](__start_steps);
}
