// Reads a file in requests of 64 KiB, through cuFile as a linked library, and leaves cuFile open.
//   reader FILE [kill]
#include <cufile.h>
#include <fcntl.h>

#include <csignal>

int main(int count, char** arguments) {
  constexpr off_t request = 65536;
  CUcontext context = nullptr;
  CUdeviceptr buffer = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&buffer, request);
  CUfileDescr_t description{.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle = {.fd = open(arguments[1], O_RDONLY)}};
  CUfileHandle_t file = nullptr;
  if (cuFileHandleRegister(&file, &description).err != CU_FILE_SUCCESS) return 3;
  for (off_t offset = 0; cuFileRead(file, reinterpret_cast<void*>(buffer), request, offset, 0) > 0;) offset += request;
  if (count > 2) std::raise(SIGKILL);
}
