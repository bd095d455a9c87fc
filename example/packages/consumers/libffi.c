#include <ffi.h>
#include <stdlib.h>

int main(void) {
  ffi_cif call;
  ffi_type *types[] = {&ffi_type_sint};
  int argument = -42;
  void *arguments[] = {&argument};
  ffi_arg result;
  if (ffi_prep_cif(&call, FFI_DEFAULT_ABI, 1, &ffi_type_sint, types) != FFI_OK) return 1;
  ffi_call(&call, FFI_FN(abs), &result, arguments);
  return result != 42;
}
