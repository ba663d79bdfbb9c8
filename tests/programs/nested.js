// Blocks below an optimized function, between two interpreted ones. Needs --allow-natives-syntax.
const cell = new Int32Array(new SharedArrayBuffer(4));

function inner(millis) {
    if (millis > 0)
        require('fs').writeSync(1, 'ready\n');
    Atomics.wait(cell, 0, 0, millis);
}

function middle(millis) {
    inner(millis);
}

function outer() {
    middle(1000000);
}

%NeverOptimizeFunction(inner);
%PrepareFunctionForOptimization(middle);
middle(0);
%OptimizeFunctionOnNextCall(middle);
middle(0);
// Enough code to push middle out of the buffer of a jitdump file.
for (let i = 0; i < Number(process.argv[2] ?? 0); i++)
    new Function(`return /${'[a-f]x?'.repeat(40)}${i}/`)().test('a'.repeat(1001));
outer();
