#!/usr/bin/env bats
# The memory of real runtimes, and the names that they leave.
load ../helpers

MIB=1048576

# core_is_as_predicted: stops PID, predicts its core, and has the kernel write it.
core_is_as_predicted() {
    need_kernel_cores
    kill -STOP "$PID"
    eventually is_asleep
    report --memory "$PID"
    # Runtimes handle SIGABRT, and leave this one alone.
    kill -XCPU "$PID"
    kill -CONT "$PID"
    await_core
    holds "(.memory.core_size / $(stat -c %s "$CORE") - 1 | fabs) <= 0.005"
}

@test "a JVM's threads and arenas are found, and its core is as predicted" {
    cat >Idle.java <<'END'
class Idle {
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
END
    park java -Xmx64m -XX:+UseSerialGC -XX:-UsePerfData Idle.java
    core_is_as_predicted
    holds '.memory.kinds["thread-stack"].count == (.threads | length)'
    holds ".memory.kinds | .[\"malloc-arena\"].size % (64 * $MIB) == 0 and .[\"generated-code\"].rss > 0"
}

@test "node's core is as predicted after it has freed code" {
    need_node_20
    park node --expose-gc -e '
        for (let i = 0; i < 3000; i++) { const r = new RegExp("a+" + i); r.test("aaa"); r.test("aab") }
        gc(); gc(); gc(); console.log("ready"); setInterval(() => {}, 1e6)'
    core_is_as_predicted
}

@test "node's jitdump names an address, with its line" {
    need_node_20
    cat >hot.js <<'END'
function hot(n) {
    return n * 3 + 1;
}
%PrepareFunctionForOptimization(hot); hot(1); %OptimizeFunctionOnNextCall(hot); hot(2);
// More code, so that the buffer of the dump is written out.
for (let i = 0; i < 4000; i++) { const r = new RegExp("a+" + i); r.test("aaa"); r.test("aab"); globalThis[i] = r }
console.log("ready");
setInterval(hot, 1e6);
END
    park node --allow-natives-syntax --perf-prof --perf-basic-prof hot.js
    local start size
    read -r start size _ < <(grep ':\*hot ' "/tmp/perf-$PID.map")
    rm "/tmp/perf-$PID.map"
    report --address "$(printf '%#x' $((0x$start + 0x$size / 2)))" "$PID"
    holds '.address | (.function | test("\\*hot")) and (.file | endswith("hot.js")) and (.line | IN(1, 2, 3))'
    holds '.address.mapping.kind == "generated-code"'
}

@test "the cgroup's figures are those of the group that the process is in" {
    local group file
    group=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
    file=/sys/fs/cgroup/memory$group/memory.usage_in_bytes
    [[ $group ]] || file=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.current
    [[ -r $file ]] || skip "the memory controller is not mounted in the usual place"
    build hoarder.c
    park ./hoarder
    report --memory "$PID"
    holds ".memory.limits.cgroup | .version == $([[ $group ]] && echo 1 || echo 2) and .used > 13 * $MIB and .cache <= .used"
}
