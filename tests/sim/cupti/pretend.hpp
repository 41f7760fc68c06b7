#pragma once
// Work that the simulated CUPTI reports as a GPU's. Each call takes as long as it says.

#include <cstddef>

extern "C" {
/// As PyTorch makes a blocking copy: an asynchronous one, and a wait for its stream.
void pretend_copy(void* host, std::size_t bytes, int to_gpu, int pinned, int microseconds);
void pretend_peer_copy(std::size_t bytes, int from, int to, int microseconds);
void pretend_kernel(const char* name, int microseconds);
/// How many records the present client has been given room for.
int pretend_records_made();
}
