-- Blocks in a C function that a compiled trace has called, or with an argument spins in a trace.
local ffi = require("ffi")
ffi.cdef("int poll(void *, unsigned long, int); long write(int, const char *, unsigned long);")

local timeouts, lengths = ffi.new("int[1001]"), ffi.new("int[1001]")
timeouts[1000], lengths[1000] = arg[1] and 0 or -1, 6
for i = 1, 1000 do
    ffi.C.write(1, "ready\n", lengths[i])
    ffi.C.poll(nil, 0, timeouts[i])
end
local sum = 0
while sum >= 0 do
    sum = (sum + 1) % 1000
end
