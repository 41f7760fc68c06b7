gpupath_sim(nccl 2)
target_link_libraries(sim_nccl PRIVATE sim_cuda)
