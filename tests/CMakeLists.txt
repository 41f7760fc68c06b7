find_package(GTest REQUIRED)
find_program(GPUPATH_PYTHON python3 HINTS ${GPUPATH_DEPS_DIR}/venv/bin REQUIRED)
set(GPUPATH_CAPTURES_DIR ${PROJECT_SOURCE_DIR}/../shared/captures CACHE PATH
    "Other tools' output from real machines; the tests that read it skip where it is absent")
set(GPUPATH_SIM_DIR ${PROJECT_BINARY_DIR}/sim)

# gpupath_test(layer USES layer... LABELS label...) makes the calling folder's *.cpp the GoogleTest program test_<layer>.
function(gpupath_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "USES;LABELS")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  add_executable(test_${name} ${sources})
  gpupath_compile_by_folder(test_${name})
  list(TRANSFORM test_USES PREPEND gpupath_)
  target_link_libraries(test_${name} PRIVATE gpupath_base gpupath_${name} ${test_USES} GTest::gtest_main)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Optimising test bodies costs more time than it saves.
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  gpupath_test_properties(${name} "${test_LABELS}")
endfunction()

# gpupath_pytest(THREADS file... PACKAGING file...) makes a test of each test_*.py in and under the calling folder; see
# conftest.py. The files named get that label.
function(gpupath_pytest)
  cmake_parse_arguments(PARSE_ARGV 0 files "" "" "THREADS;PACKAGING")
  file(GLOB_RECURSE all CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  foreach(file IN LISTS all)
    set(name ${folder}/${file})
    add_test(NAME ${name} COMMAND ${GPUPATH_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    # This is pytest's status where a file skips itself, as some do under a sanitizer.
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5)
    if(file IN_LIST files_THREADS)
      gpupath_test_properties(${name} threads)
    elseif(file IN_LIST files_PACKAGING)
      gpupath_test_properties(${name} packaging)
      # The longest tests start first.
      set_tests_properties(${name} PROPERTIES COST 1000)
    else()
      gpupath_test_properties(${name} "")
    endif()
  endforeach()
endfunction()

# The label "threads" puts a test in the ThreadSanitizer run.
function(gpupath_test_properties name labels)
  set(environment GPUPATH_BUILD_DIR=${PROJECT_BINARY_DIR} GPUPATH_CAPTURES_DIR=${GPUPATH_CAPTURES_DIR}
                  GPUPATH_SANITIZE=${GPUPATH_SANITIZE})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 2400 ENVIRONMENT "${environment}")
endfunction()

gpupath_add_subdirectories(${CMAKE_CURRENT_SOURCE_DIR})

# What the tests with the label "threads" run.
add_custom_target(threaded)
add_dependencies(threaded gpupath_program gpupath_preload sim test_collective test_io test_live test_trace)
