gpupath_test(predict USES predict judge)
gpupath_pytest(predict_commands)
