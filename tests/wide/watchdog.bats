#!/usr/bin/env bats
# The command's last resort against a read that never returns.

load ../helpers

@test "a file system that does not answer ends the command with one line" {
    need_root
    [[ -c /dev/fuse ]] || skip "no /dev/fuse"
    build dead_server.c
    build chain.c -s
    mkdir mount
    start unshare --mount ./dead_server mount chain
    local server=$PID
    kill -STOP "$server"
    eventually grep -q '^State:.T' "/proc/$server/status"
    park ./chain
    # The library tries the target's mounts before it uses them, but trusts a folder that the user names.
    run -2 timeout 60 nsenter --mount --target "$server" "$SNAPSTACK" --timeout 100ms \
        --debuginfo-path "$PWD/mount" "$PID"
    [[ $output == "snapstack: reading process $PID is stuck in the kernel"* ]]
}
