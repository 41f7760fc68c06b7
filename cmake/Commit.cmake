# cmake -DSOURCE=folder -DOUTPUT=file -P Commit.cmake writes the source's commit as a C string, if that has changed.
# git archive fills in the next line.
set(commit "$Format:%h$")
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --exclude=* OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit MATCHES "^[0-9a-f]+(-dirty)?$")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "const char gpupath_commit[] = \"${commit}\";\n")
