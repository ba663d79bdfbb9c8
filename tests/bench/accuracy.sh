#!/usr/bin/env bash
# How much of a stack is found without CFI, in busy programs that have it. With DIFFERENCES=FOLDER, the stacks
# that differ are kept there.
# shellcheck source=bench.bash
source "$(dirname "$0")/bench.bash"

SECONDS_EACH=${SECONDS_EACH:-8}

# report WORK: a row from the sums of the counts on standard input.
report() {
    row "$1" "$(awk '{ for (i = 1; i <= NF; i++) sum[i] += $i }
        END { printf "%5d stacks %7d frames %7.2f%% recovered %6.3f%% false %4d stacks left out",
                  sum[1], sum[2], 100 * sum[3] / sum[2], 100 * sum[4] / sum[2], sum[5] }')"
}

# measure NAME [PID]: samples the process, and ends all targets.
measure() {
    sleep 0.5
    "$(dirname "$SNAPSTACK")/tests/bench/accuracy" "${2:-$PID}" "$SECONDS_EACH" ${DIFFERENCES:+-v} \
        2>"${DIFFERENCES:-.}/$1.differences" | tee -a counts | report "$1"
    end_targets
}

heading "Walks without CFI, against walks with it from the same instant"

spawn redis-server --port 0 --unixsocket redis.socket --save ''
server=$PID
eventually test -S redis.socket
spawn redis-benchmark -s redis.socket -l -q -n 20000 -P 32 -r 10000 -t set,get,lpush,lpop,sadd,hset,zadd,mset
measure redis-server "$server"

start python3 -c '
import ast, decimal, inspect, json, pickle, re, zlib
text = inspect.getsource(inspect)[:40000].rpartition("\ndef ")[0]
print("ready", flush=True)
while True:
    tree = ast.parse(text)
    compile(tree, "text", "exec")
    words = sorted(re.findall(r"\w+", ast.dump(tree)), key=str.lower)
    zlib.compress(pickle.dumps(json.loads(json.dumps(words))))
    sum(decimal.Decimal(n).sqrt() for n in range(2000))'
measure python3

# The compiler proper, with enough templates to outlast the measurement.
{
    echo '#include <regex>'
    for ((i = 0; i < 100; i++)); do
        echo "struct t$i : std::regex_traits<char> {};"
        echo "bool f$i(const char *s) { return std::regex_match(s, std::basic_regex<char, t$i>(s)); }"
    done
} >templates.cpp
g++ -E templates.cpp >templates.ii
spawn "$(g++ -print-prog-name=cc1plus)" -quiet -O2 templates.ii -o templates.s
measure cc1plus

spawn clang++ -O2 -S templates.cpp -o templates.s
measure clang

spawn node -e '
const crypto = require("crypto"), zlib = require("zlib");
for (let n = 0; ; n++) {
    const items = Array.from({length: 2000}, (_, i) => ({key: "k" + (i * 7919) % 2003, value: [i, n]}));
    const text = JSON.stringify(items.sort((a, b) => a.key.localeCompare(b.key)));
    JSON.parse(text.replace(/k(\d+)/g, (_, digits) => digits));
    crypto.createHash("sha256").update(zlib.gzipSync(text)).digest("hex");
    new Function("x", "return x + " + n)(1);
}'
measure node

spawn zstd -q -b3 -e19 -i1 templates.ii
measure zstd

report "all" <counts
