/* Starts Python as GDB does. */
#ifdef HOME
#include <Python.h>
#endif
#include <stdio.h>

int main(void) {
#ifdef HOME
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  PyConfig_SetBytesString(&config, &config.program_name, HOME "/bin/python");
  if (PyStatus_Exception(Py_InitializeFromConfig(&config))) return 1;
  return PyRun_SimpleString("import os, ssl, sys; print(sys.prefix, os.getenv('LD_LIBRARY_PATH'), flush=True)");
#else
  return puts("no Python") < 0;
#endif
}
