"""Each format, read by the program that it is for. The installs are made up."""

import shlex
import subprocess

import pytest
from sim import machines

AWKWARD = ["x86_64-linux-gnu", "two words", "cost$HOME", "no#1", "it's", 'a"b', "a;b", "café", "st*r[0]", "$(true)"]


def toolkit(root):
    for name in ["include/cuda_runtime.h", "lib64/libcudart.so"]:
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    return root


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def refused_by_name(result, root):
    return result.status == 65 and str(root) in result.err and not result.out


@pytest.mark.parametrize("name", AWKWARD)
def test_json_and_shell_keep_every_path(gpupath, tmp_path, name):
    root = toolkit(tmp_path / name)
    report = gpupath("flags", "cuda", "--prefix", root, "--format", "json").report
    assert report["include_paths"] == [f"{root}/include"]
    assert report["library_paths"] == [f"{root}/lib64"]
    assert report["link_libraries"] == ["cudart"]
    line = gpupath("flags", "--cflags", "--libs", "cuda", "--prefix", root).out
    assert output_of("sh", "-c", "printf '%s\\n' " + line).splitlines() == report["cflags"] + report["libs"]


@pytest.mark.parametrize("name", AWKWARD)
def test_make_keeps_a_path_or_refuses_it(gpupath, tmp_path, name):
    root = toolkit(tmp_path / name)
    result = gpupath("flags", "cuda", "--prefix", root, "--format", "make")
    if name not in ["x86_64-linux-gnu", "no#1", "café"]:
        assert refused_by_name(result, root)
        return
    makefile = tmp_path / "Makefile"
    makefile.write_text(result.out + "all:\n\t@printf '%s\\n' $(addprefix -L,$(library_paths)) $(cflags)\n")
    assert output_of("make", "-sf", makefile).splitlines() == [f"-L{root}/lib64", f"-I{root}/include"]


@pytest.mark.parametrize("name", [*AWKWARD, "c,d"])
def test_cmake_keeps_a_path_or_refuses_it(gpupath, tmp_path, name):
    root = toolkit(tmp_path / name)
    result = gpupath("flags", "cuda", "--prefix", root, "--format", "cmake")
    if name in ["a;b", "st*r[0]", "cost$HOME", "$(true)", "c,d"]:
        assert refused_by_name(result, root)
        return
    script = tmp_path / "flags.cmake"
    script.write_text(result.out + 'message(STATUS "${include_paths}|${CUDAToolkit_ROOT}")')
    assert output_of("cmake", "-P", script) == f"-- {root}/include|{root}\n"


def test_cmake_links_and_loads_from_a_path_that_it_takes(gpupath, tmp_path):
    root = toolkit(tmp_path / 'it\'s "no#1" (café) & =@%~')
    (tmp_path / "runtime.c").write_text("int answer(void) { return 42; }\n")
    output_of("cc", "-shared", "-o", root / "lib64/libcudart.so", tmp_path / "runtime.c")
    (root / "include/answer.h").write_text("int answer(void);\n")
    gpupath("flags", "cuda", "--prefix", root, "--format", "cmake", "--output", tmp_path / "flags.cmake")
    (tmp_path / "main.c").write_text("#include <answer.h>\nint main() { return answer() != 42; }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\ninclude(flags.cmake)\nproject(p C)\n"
        "add_executable(main main.c)\ntarget_link_libraries(main gpupath::flags)\n"
    )
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    output_of("cmake", "--build", tmp_path / "build")
    assert subprocess.run([tmp_path / "build/main"]).returncode == 0


@pytest.mark.parametrize("name", ["a:b", "$ORIGIN"])
def test_a_folder_that_no_rpath_can_name_is_refused(gpupath, tmp_path, name):
    root = toolkit(tmp_path / name)
    assert refused_by_name(gpupath("flags", "--libs", "cuda", "--prefix", root), root)


def test_opencv_comes_from_pkg_config_within_the_prefix(gpupath, tmp_path):
    (tmp_path / "lib/pkgconfig").mkdir(parents=True)
    (tmp_path / "include/opencv4/opencv2/core").mkdir(parents=True)
    (tmp_path / "lib/pkgconfig/opencv4.pc").write_text(
        f"Name: OpenCV\nDescription: made up\nVersion: 4.9.0\nCflags: -I{tmp_path}/include/opencv4\n"
        f"Libs: -L{tmp_path}/lib/x86_64-linux-gnu -lopencv_imgproc -lopencv_core\n"
    )
    report = gpupath("flags", "opencv", "--prefix", tmp_path, "--format", "json").report
    assert report["library_paths"] == [f"{tmp_path}/lib/x86_64-linux-gnu"]
    assert report["link_libraries"] == ["opencv_imgproc", "opencv_core"]
    assert report["packages"][0]["version"] == "4.9.0"
    assert shlex.split(gpupath("flags", "--cflags", "opencv", "--prefix", tmp_path).out) == report["cflags"]


def test_a_static_opencv_is_linked_as_its_pc_file_says(gpupath, tmp_path):
    (tmp_path / "lib/pkgconfig").mkdir(parents=True)
    (tmp_path / "include/opencv4/opencv2/core").mkdir(parents=True)
    (tmp_path / "lib/libopencv_core.a").touch()
    (tmp_path / "lib/pkgconfig/opencv4.pc").write_text(
        f"Name: OpenCV\nDescription: made up\nVersion: 4.9.0\nCflags: -I{tmp_path}/include/opencv4\n"
        f"Libs: -L{tmp_path}/lib -lopencv_core\nLibs.private: -lz -pthread -Wl,--as-needed\n"
    )
    line = gpupath("flags", "--libs", "opencv", env={"OpenCV_DIR": str(tmp_path)}).out
    assert line.endswith(" -lopencv_core -lz -lpthread -Xlinker --as-needed\n")


def test_a_build_hears_of_a_variable_that_was_not_followed(gpupath, tmp_path):
    env = {"CUDA_HOME": str(tmp_path / "gone")}
    result = gpupath("flags", "--cflags", "cuda", "--prefix", toolkit(tmp_path), env=env)
    assert result.status == 0 and f"CUDA_HOME is {tmp_path}/gone" in result.err


@pytest.mark.parametrize("package", ["cuda", "opencv", "nccl", "nvml"])
def test_a_missing_package_says_where_it_looked_and_what_to_do(gpupath, tmp_path, package):
    result = gpupath("flags", package, "--prefix", tmp_path)
    assert (result.status, result.out) == (66, "")
    assert str(tmp_path) in result.err and "install it with" in result.err


def test_bad_usage(gpupath):
    assert gpupath("flags").status == 64
    assert "cublas" in gpupath("flags", "cubals").err
    assert gpupath("flags", "cuda", "--libs", "--format", "make").status == 64


def test_verify_reports_a_broken_install(gpupath, tmp_path):
    result = gpupath("flags", "cuda", "--prefix", toolkit(tmp_path), "--verify", "--format", "json")
    assert result.status == 1
    assert "cudaRuntimeGetVersion" in result.findings()["verify-failed"]["evidence"]


def test_the_gpus_architecture_comes_from_the_driver(gpupath, simulate, tmp_path):
    command = ["flags", "cuda", "--prefix", toolkit(tmp_path), "--format", "make", "--verify"]
    assert "\ncuda_architectures := sm_" in gpupath(*command, env=simulate(machines.one_gpu())).out


def test_a_mismatch_is_told_without_stopping_a_build(gpupath, tmp_path):
    root = toolkit(tmp_path)
    (root / "include/cuda.h").write_text("#define CUDA_VERSION 11080\n")
    (root / "bin").mkdir()
    for name in ["nvcc", "gcc"]:
        (root / "bin" / name).write_text("#!/bin/sh\necho 'gcc (GCC) 14.1.0'\n")
        (root / "bin" / name).chmod(0o700)
    env = {"NVCC_CCBIN": str(root / "bin/gcc")}
    assert gpupath("flags", "cuda", "--prefix", root, env=env).status == 1
    result = gpupath("flags", "cuda", "--prefix", root, "--cflags", env=env)
    assert (result.status, result.out) == (0, f"-I{root}/include\n") and "toolkit-mismatch" in result.err
