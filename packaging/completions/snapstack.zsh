#compdef snapstack

local end=${words[(i)--]}
if (( end < CURRENT )); then
    shift end words
    (( CURRENT -= end ))
    _normal
    return
fi

_arguments -s \
    '*'{-p+,--pid=}'[a live process]:process:_pids' \
    '*--core=[a core or snapshot]:file:_files' \
    '-1[only the thread that PID names]' \
    '--stop=[how running threads are stopped]:policy:(auto all never)' \
    '--stack-bytes=[most to copy of one stack]:size:' \
    '--timeout=[most to spend on reading one process]:time:' \
    '-n+[most frames for one thread]:frames:' \
    '--format=[format of the report]:format:(text json eu-stack gdb folded pprof html)' \
    {-o+,--output=}'[write the report there]:file:_files' \
    '--no-source[names only]' \
    '--no-group[list each thread and mapping by itself]' \
    {-r,--raw}'[do not demangle names]' \
    '--registers[add the registers that are known]' \
    '--kernel[add kernel frames]' \
    '--watch=[look twice, this far apart]:time:' \
    '--save=[write a snapshot]:file:_files' \
    '--memory[explain mapping sizes against RSS]' \
    '--since=[show what grew since a snapshot]:snapshot:_files' \
    '--address=[say what is at an address]:address:' \
    '--filter=[coredump_filter bits]:mask:(default all private-anonymous shared-anonymous private-file-backed shared-file-backed elf-headers private-huge shared-huge private-dax shared-dax)' \
    '--profile[sample repeatedly]' \
    '--rate=[samples a second]:rate:' \
    '--duration=[stop after this long]:time:' \
    '--count=[stop after this many samples]:samples:' \
    '--mode=[which threads are charged]:mode:(wall cpu)' \
    {-e+,--executable=}'[the program that a core came from]:file:_files' \
    '--sysroot=[where the files of the target are]:folder:_files -/' \
    '--debuginfo-path=[folders with debug files]:folders:_dir_list' \
    '--debuginfod[fetch missing files]' \
    '--unwinder=[the engine that walks stacks]:engine:(builtin libunwind)' \
    '--verify[run both engines and compare]' \
    {-a,--activation}'[mark return addresses]' \
    {-b,--build-id}'[show build IDs]' \
    {-d,--debugname}'[take names from debug information]' \
    {-i,--inlines}'[show inlined calls]' \
    {-l,--list-modules}'[list the modules first]' \
    {-m,--module}'[show modules]' \
    {-q,--quiet}'[show no names]' \
    {-s,--source}'[show files and lines]' \
    {-v,--verbose}'[show most columns]' \
    '(- *)'{-h,--help}'[show the options]' \
    '(- *)'{-V,--version}'[show the version]' \
    '*:process:_pids'
