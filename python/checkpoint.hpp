#pragma once

#include <nanobind/nanobind.h>

namespace gpupath::python {

void bind_checkpoint(nanobind::module_& module);

}  // namespace gpupath::python
