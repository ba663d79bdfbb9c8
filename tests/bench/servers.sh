#!/usr/bin/env bash
# Each way of reading a process, on whichever of these servers are in PATH.
# shellcheck source=peers.bash
source "$(dirname "$0")/peers.bash"

# tour NAME: on PID, which it ends.
tour() {
    local program
    program=$(readlink "/proc/$PID/exe")
    race_names "$1"
    race_lines "$1" lldb "lldb --no-lldbinit --batch -o 'bt all' -p $PID"
    race '  memory' "--no-source --memory $PID" 'pmap -X' "pmap -X $PID"
    race '  save' "--save saved.zst $PID"
    race '  read what was saved' '--core saved.zst'
    if kernel_writes_cores; then
        # A server would catch the usual signals.
        kill -XCPU "$PID"
        await_core
        race_core '  its core, names' "$program"
        rm "$CORE"
    fi
    end_targets
}

is_here() {
    command -v "$1" >/dev/null || { row "$1" 'skipped: not in PATH' && false; }
}

heading 'Servers'
if is_here redis-server; then
    spawn redis-server --port 0 --unixsocket redis.sock --save ''
    eventually test -S redis.sock
    tour redis-server
fi

if is_here nginx; then
    echo "daemon off; master_process off; user root; pid $PWD/nginx.pid; events {}" >nginx.conf
    spawn nginx -e stderr -c "$PWD/nginx.conf"
    eventually test -s nginx.pid
    tour nginx
fi

if is_here mysqld; then
    mysql=(mysqld --no-defaults --user="$(id -un)" --datadir="$PWD")
    rm -f ./*
    "${mysql[@]}" --initialize-insecure 2>/dev/null
    spawn "${mysql[@]}" --socket="$PWD/mysql.sock" --skip-networking --mysqlx=0
    eventually grep -q 'ready for connections' "$OUTPUT"
    tour mysqld
fi
