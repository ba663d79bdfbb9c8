#!/usr/bin/env bash
# The main job, beside eu-stack and gdb doing the same work.
# shellcheck source=peers.bash
source "$(dirname "$0")/peers.bash"

peak_memory() {
    /usr/bin/time -f %M "$@" 2>&1 >/dev/null | awk 'END { printf "%8.1f MiB", $1 / 1024 }'
}

median_pause() {
    for _ in {1..21}; do "$@" --format json --no-source "$PID"; done |
        jq -s 'map([.processes[0].threads[].pause_us] | max) | sort | .[10]' | xargs printf '%8.0f us'
}

heading 'Live stacks'
build pool.c
park ./pool 8 30
race_names '9 threads'
race_lines '9 threads'
race_library '  library' names "$PID"
race_library '  library' lines "$PID"
end_targets

park ./pool 1000 30
race_names '1,000 threads of 30 frames'
race_lines '1,000 threads of 30 frames'
race_library '  library' names "$PID"
race_library '  library' lines "$PID"
for format in json folded pprof html; do
    race "  the same as $format" "--format $format $PID"
done
row '  peak memory, names' "$(peak_memory "$SNAPSTACK" --no-source "$PID")"
if kernel_writes_cores; then
    kill -ABRT "$PID"
    await_core
    race_core '  its core, names' pool
    race_library '  its core, library' names "$CORE"
fi
end_targets

park ./pool 10000 30
race '10,000 threads of 30 frames, names' "--no-group --no-source $PID"
end_targets

start ./pool 1000 30 1
build without.c
row 'pause of a running thread among 1,000' "$(median_pause "$SNAPSTACK")"
row '  where perf events are refused' "$(median_pause ./without perf_event_open "$SNAPSTACK")"
end_targets

park node -e 'console.log("ready"); setInterval(() => {}, 1e6)'
race_names 'idle node'
end_targets

cat >Idle.java <<'JAVA'
public class Idle {
    public static void main(String[] arguments) {
        for (int i = 0; i < 50; i++)
            new Thread(java.util.concurrent.locks.LockSupport::park).start();
        System.out.println("ready");
    }
}
JAVA
javac Idle.java
park java -XX:+PreserveFramePointer Idle
race_names 'idle JVM, 50 threads of its own'
