# A front door to CMake that first installs whatever the machine lacks.
BUILD ?= build
JOBS ?= $(shell nproc)

.PHONY: all run test install dist clean

all:
	@scripts/setup.sh build
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja -DGPUPATH_TESTS=OFF $(CMAKE_FLAGS)
	@cmake --build $(BUILD) -j $(JOBS)

run: all
	@scripts/run.sh $(BUILD)/gpupath

test:
	@scripts/setup.sh test
	@cmake -S . -B $(BUILD) -G Ninja -DGPUPATH_TESTS=ON $(CMAKE_FLAGS)
	@cmake --build $(BUILD) -j $(JOBS)
	@ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)
	@scripts/list_skipped.sh $(BUILD)

install: all
	@cmake --install $(BUILD) $(if $(PREFIX),--prefix "$(PREFIX)")

dist:
	@packaging/dist.sh $(ARCH)

clean:
	rm -rf build dist
