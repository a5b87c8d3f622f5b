// libcublas and libhipblas: column-major, on device pointers, in the handle's stream.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "exports.h"

namespace gpu_double::api {
namespace {

// cuBLAS and hipBLAS number it differently. The tests tell only that it is not 0.
constexpr int kWrongArgument = 7;

struct Handle {
  void* stream = nullptr;
};

float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                                    : std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 1024),
                                                 std::max(exponent, 1) - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

uint16_t to_half(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (!(std::abs(value) < 65520)) return sign | (std::isnan(value) ? 0x7E00 : 0x7C00);
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  return sign |
         (((exponent + 14) << 10) + static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent))));
}

struct Matrix {
  size_t size() const { return static_cast<size_t>(pitch) * (columns - 1) + rows; }
  size_t bytes() const { return size() * (has_halves ? 2 : 4); }

  std::vector<float> read(int device) const {
    const Location location = locate(data, bytes(), device);
    std::vector<float> values(size());
    std::vector<uint16_t> halves(has_halves ? size() : 0);
    read_buffer(location.buffer, location.offset, has_halves ? static_cast<void*>(halves.data()) : values.data(),
                bytes());
    std::ranges::transform(halves, values.begin(), from_half);
    return values;
  }

  void write(const std::vector<float>& values, int device) const {
    const Location location = locate(data, bytes(), device);
    std::vector<uint16_t> halves(has_halves ? size() : 0);
    if (has_halves) std::ranges::transform(values, halves.begin(), to_half);
    write_buffer(location.buffer, location.offset, has_halves ? static_cast<const void*>(halves.data()) : values.data(),
                 bytes());
  }

  const void* data;
  int rows;
  int columns;
  int pitch;
  bool has_halves;
};

void queue_product(void* handle, bool transpose_a, bool transpose_b, int k, float alpha, Matrix a, Matrix b, float beta,
                   Matrix c) {
  if (transpose_a) std::swap(a.rows, a.columns);
  if (transpose_b) std::swap(b.rows, b.columns);
  require(a.pitch >= a.rows && b.pitch >= b.rows && c.pitch >= c.rows && beta == 0, kWrongArgument);
  Stream::from(static_cast<Handle*>(handle)->stream).queue([=, device = current_device()] {
    const std::vector<float> left = a.read(device);
    const std::vector<float> right = b.read(device);
    std::vector<float> result = c.read(device);
    std::vector<double> sums(c.rows);
    for (int64_t column = 0; column < c.columns; ++column) {
      std::ranges::fill(sums, 0);
      for (int64_t i = 0; i < k; ++i) {
        const double factor = right[transpose_b ? i * b.pitch + column : column * b.pitch + i];
        for (int64_t row = 0; row < c.rows; ++row)
          sums[row] += factor * left[transpose_a ? row * a.pitch + i : i * a.pitch + row];
      }
      for (int64_t row = 0; row < c.rows; ++row) result[column * c.pitch + row] = static_cast<float>(alpha * sums[row]);
    }
    c.write(result, device);
  });
}

void create_blas(void** handle) {
  current_device();
  *handle = new Handle();
}

void set_stream(void* handle, void* stream) { static_cast<Handle*>(handle)->stream = stream; }

void set_workspace(void* /*handle*/, void* memory, size_t bytes) { locate(memory, bytes, current_device()); }

void set_math_mode(void* /*handle*/, int mode) { count("math mode " + std::to_string(mode)); }

void gemm(void* handle, int form_a, int form_b, int m, int n, int k, const float* alpha, const void* a, int a_type,
          int a_pitch, const void* b, int b_type, int b_pitch, const float* beta, void* c, int c_type, int c_pitch,
          int arithmetic, int /*algorithm*/) {
  const bool has_halves = a_type == 2;
  require((form_a | form_b) >> 1 == 0 && (has_halves || a_type == 0) && b_type == a_type && c_type == a_type,
          kWrongArgument);
  require(arithmetic == 68 || (arithmetic == 77 && !has_halves), kWrongArgument);
  count(has_halves ? "gemm of halves" : arithmetic == 77 ? "gemm in TF32" : "gemm of floats");
  queue_product(handle, form_a == 1, form_b == 1, k, *alpha, {a, m, k, a_pitch, has_halves},
                {b, k, n, b_pitch, has_halves}, *beta, {c, m, n, c_pitch, has_halves});
}

void sgemm(void* handle, int form_a, int form_b, int m, int n, int k, const float* alpha, const void* a, int a_pitch,
           const void* b, int b_pitch, const float* beta, void* c, int c_pitch) {
  require((form_a == 111 || form_a == 112) && (form_b == 111 || form_b == 112), kWrongArgument);
  count("gemm of floats");
  queue_product(handle, form_a == 112, form_b == 112, k, *alpha, {a, m, k, a_pitch, false}, {b, k, n, b_pitch, false},
                *beta, {c, m, n, c_pitch, false});
}

}  // namespace
}  // namespace gpu_double::api

DOUBLE_EXPORT_BOTH(create_blas, cublasCreate_v2, hipblasCreate)
DOUBLE_EXPORT_BOTH(set_stream, cublasSetStream_v2, hipblasSetStream)
DOUBLE_EXPORT_AS(set_workspace, cublasSetWorkspace_v2)
DOUBLE_EXPORT_AS(set_math_mode, cublasSetMathMode)
DOUBLE_EXPORT_AS(gemm, cublasGemmEx)
DOUBLE_EXPORT_AS(sgemm, hipblasSgemm)
