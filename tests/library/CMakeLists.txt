# test_io needs a driver: test_library.py gives it the simulated one, and on a machine with a GPU it runs by itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_io ${sources})
target_link_libraries(test_io PRIVATE gpupath_io GTest::gtest_main)
target_link_options(test_io PRIVATE LINKER:--wrap=pread LINKER:--wrap=pwrite)
add_dependencies(test_io sim)
gpupath_pytest(library LABELS threads)
