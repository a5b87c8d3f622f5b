#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace turnout {

/// Integers wrap round, which only unsigned ones may do in C++.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

/// What a long sum of T is kept in.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <typename T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T wrapping_subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
T wrapping_multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <typename T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

template <typename T>
bool is_negative(T value) {
  if constexpr (std::is_signed_v<T>) return value < 0;
  return false;
}

template <typename T>
T magnitude(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::fabs(value);
  return is_negative(value) ? wrapping_subtract(T{0}, value) : value;
}

/// A NaN on either side is the result.
template <typename T>
T larger(T a, T b) {
  return a < b || is_nan(b) ? b : a;
}

template <typename T>
T smaller(T a, T b) {
  return b < a || is_nan(b) ? b : a;
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Written so that exp() cannot overflow.
inline double softplus(double x) { return larger(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }

inline double hard_sigmoid(double x, double alpha, double beta) { return smaller(larger(alpha * x + beta, 0.0), 1.0); }

/// Four sums side by side hide the latency of an addition.
template <typename T>
Accumulator<T> dot_product(const T* a, const T* b, int64_t count) {
  using Sum = Accumulator<T>;
  constexpr int64_t kLanes = 4;
  Sum sums[kLanes] = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += Sum(a[i + lane]) * Sum(b[i + lane]);
  }
  for (; i < count; ++i) sums[0] += Sum(a[i]) * Sum(b[i]);
  return sums[0] + sums[1] + sums[2] + sums[3];
}

}  // namespace turnout
