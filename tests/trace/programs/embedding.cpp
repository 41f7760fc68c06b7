// A library with a copy of cuFile inside, which answers with the number that it was built with.
#include <cufile.h>

extern "C" {

[[gnu::weak]] CUfileError_t cuFileDriverOpen() { return {static_cast<CUfileOpError>(ANSWER), CUDA_SUCCESS}; }

int open_cufile() { return -cuFileDriverOpen().err; }

/// The compiler makes this a jump, which hides the caller.
CUfileError_t jump_to_cufile() { return cuFileDriverOpen(); }
}
