gpupath_test(fuzz USES import judge render)

if(GPUPATH_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzz_explain harness.cpp)
  target_link_libraries(fuzz_explain PRIVATE gpupath_import gpupath_judge gpupath_render)
  target_link_options(fuzz_explain PRIVATE -fsanitize=fuzzer)
endif()
