// Finds the edges in an image: OpenCV loads it, a CUDA kernel filters it, and OpenCV's own filter checks the result.

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

namespace {

__global__ void sobel(const unsigned char* image, unsigned char* edges, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const auto at = [&](int dx, int dy) {
    return int{image[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)]};
  };
  const int across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  const int down = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  edges[y * width + x] = min(abs(across) + abs(down), 255);
}

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  std::exit(2);
}

cv::Mat edges_on_gpu(const cv::Mat& image) {
  const std::size_t bytes = image.total();
  unsigned char* memory = nullptr;
  check(cudaMalloc(&memory, 2 * bytes));
  check(cudaMemcpy(memory, image.data, bytes, cudaMemcpyHostToDevice));
  const dim3 block(32, 8);
  const dim3 grid((image.cols + block.x - 1) / block.x, (image.rows + block.y - 1) / block.y);
  sobel<<<grid, block>>>(memory, memory + bytes, image.cols, image.rows);
  check(cudaGetLastError());
  cv::Mat edges(image.size(), CV_8U);
  check(cudaMemcpy(edges.data, memory + bytes, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(memory));
  return edges;
}

cv::Mat edges_on_cpu(const cv::Mat& image) {
  cv::Mat across, down, edges;
  cv::Sobel(image, across, CV_16S, 1, 0, 3, 1, 0, cv::BORDER_REPLICATE);
  cv::Sobel(image, down, CV_16S, 0, 1, 3, 1, 0, cv::BORDER_REPLICATE);
  cv::Mat(cv::abs(across) + cv::abs(down)).convertTo(edges, CV_8U);
  return edges;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: edges INPUT OUTPUT\n", stderr);
    return 64;
  }
  const cv::Mat image = cv::imread(arguments[1], cv::IMREAD_GRAYSCALE);
  if (image.empty()) {
    std::fprintf(stderr, "cannot read an image from %s\n", arguments[1]);
    return 66;
  }
  std::printf("loaded %d x %d pixels\n", image.cols, image.rows);
  const cv::Mat edges = edges_on_gpu(image);
  const int differing = cv::countNonZero(edges != edges_on_cpu(image));
  std::printf("%d pixels differ from OpenCV's filter\n", differing);
  return cv::imwrite(arguments[2], edges) && differing == 0 ? 0 : 1;
}
