/* without CALL[,CALL] COMMAND...: runs the command with these system calls refused, as a container does. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(unsigned number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof code / sizeof *code, code};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        unsigned number;
    } calls[] = {
        {"perf_event_open", SYS_perf_event_open},
        {"process_vm_readv", SYS_process_vm_readv},
        {"ptrace", SYS_ptrace},
    };
    if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return 125;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (strstr(argv[1], calls[i].name) && refuse(calls[i].number) != 0)
            return 125;
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
