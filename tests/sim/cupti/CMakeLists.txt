gpupath_find_nvidia(cupti path GPUPATH_CUPTI_INCLUDE cupti_activity.h HINTS ${toolkit} ${toolkit_targets}
                    ${toolkit}/extras/CUPTI ${downloaded} PATHS /usr/local/cuda PATH_SUFFIXES include)
gpupath_sim(cupti 13)
target_include_directories(sim_cupti SYSTEM PRIVATE ${GPUPATH_CUPTI_INCLUDE})
# For a driver of CUDA 12.
file(CREATE_LINK libcupti.so.13 ${GPUPATH_SIM_DIR}/libcupti.so.12 SYMBOLIC)
