# Builds from the generated fragment alone: `make`, then `./edges photo.jpg edges.png`.
GPUPATH ?= gpupath

edges: edges.cu flags.mk
	$(nvcc) $(nvccflags) edges.cu -o $@ $(libs)

flags.mk:
	"$(GPUPATH)" flags cuda opencv --format make --output $@

.PHONY: clean
clean:
	rm -f edges flags.mk

include flags.mk
