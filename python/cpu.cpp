// The extension module tilesaw._cpu, which is empty and needs no library. It is imported before those that do.

#include <Python.h>

#include "host/processor.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
PyMODINIT_FUNC PyInit__cpu() {
  if (!tilesaw::is_processor_supported()) return PyErr_Format(PyExc_ImportError, "%s", tilesaw::kUnsupportedProcessor);
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_cpu"};
  return PyModuleDef_Init(&module);
}
