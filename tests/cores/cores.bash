# shellcheck shell=bash
# For tests that read the cores of this folder. A core's name is ARCHITECTURE.MAKER.core.COMPRESSION.
CORES=$TESTS/cores

# program_of CORE
program_of() {
    local name=${1##*/}
    echo "$CORES/tiny-${name%%.*}"
}

# unpack NAME: leaves it uncompressed in ./plain.
unpack() {
    local -A tools=([zst]=zstd [xz]=xz [gz]=gzip [lz4]=lz4)
    "${tools[${1##*.}]}" -dc <"$CORES/$1" >plain
}

# shows_stacks crashed|parked: the last report has just those. A signal's frame has no name in every core.
shows_stacks() {
    stacks | sed -E 's/handler < [^ ]+ </handler < (signal frame) </' | diff - "$CORES/$1.stacks"
}

# patch_bytes FILE OFFSET BYTES: BYTES as for printf's %b.
patch_bytes() {
    printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
