# gpupath alone; the container runtime adds the driver. After make dist:
#   docker build -f packaging/Dockerfile -t gpupath:0.2.2 dist
#   docker run --rm --gpus all gpupath:0.2.2
# To add it to an image that has NCCL, which `network` needs, give that image as BASE.
ARG BASE=debian:12-slim
FROM $BASE
ARG TARGETARCH
RUN --mount=type=bind,target=/packages dpkg -i /packages/gpupath_*_"$TARGETARCH".deb
LABEL org.opencontainers.image.title=gpupath org.opencontainers.image.licenses=Apache-2.0
# NVIDIA_VISIBLE_DEVICES stays unset, or a pod would see GPUs that it was not given.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["/usr/bin/gpupath"]
