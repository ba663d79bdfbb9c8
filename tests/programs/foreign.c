/* Parks below a call that libffi makes, and below a closure that it has generated. */
#include <ffi.h>

#include "resting.h"

enum { ARGUMENT_COUNT = 9 }; /* so that some go on the stack */
static ffi_cif signature;

FRAME void called(void)
{
    rest();
    NO_TAIL_CALL();
}

FRAME void make_call(void)
{
    long number = 0;
    void *arguments[ARGUMENT_COUNT];
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        arguments[i] = &number;
    ffi_call(&signature, called, NULL, arguments);
    NO_TAIL_CALL();
}

FRAME void closed_over(__attribute__((unused)) ffi_cif *cif, __attribute__((unused)) void *result,
                       __attribute__((unused)) void **arguments, __attribute__((unused)) void *data)
{
    rest();
    NO_TAIL_CALL();
}

FRAME void call_closure(void)
{
    void *code;
    ffi_closure *closure = ffi_closure_alloc(sizeof *closure, &code);
    if (!closure || ffi_prep_closure_loc(closure, &signature, closed_over, NULL, code) != FFI_OK)
        abort();
    ((void (*)(long, ...))code)(1, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L);
    NO_TAIL_CALL();
}

int main(void)
{
    static ffi_type *types[ARGUMENT_COUNT];
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        types[i] = &ffi_type_slong;
    if (ffi_prep_cif(&signature, FFI_DEFAULT_ABI, ARGUMENT_COUNT, &ffi_type_void, types) != FFI_OK)
        return 1;
    start_each((void (*[])(void)){make_call, call_closure}, 2);
    park();
    NO_TAIL_CALL();
    return 0;
}
