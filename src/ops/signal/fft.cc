#include "ops/signal/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace turnout {
namespace {

constexpr int64_t kLargestRadix = 31;

/// The standard product calls into the library to mend infinities, which keeps loops from being unrolled.
Fft::Complex times(Fft::Complex a, Fft::Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Fft::Complex times_minus_i(Fft::Complex a) { return {a.imag(), -a.real()}; }

/// exp(-2 pi i numerator / denominator), exact at the quarters.
Fft::Complex turn(int64_t numerator, int64_t denominator) {
  const int64_t quarters = 4 * numerator / denominator;
  const double rest = static_cast<double>(4 * numerator % denominator) / static_cast<double>(denominator);
  Fft::Complex result = std::polar(1.0, -std::numbers::pi / 2 * rest);
  for (int64_t i = 0; i < quarters; ++i) result = times_minus_i(result);
  return result;
}

}  // namespace

Fft::Fft(int64_t length) : length_(length), roots_(length) {
  int64_t rest = length;
  for (; rest % 4 == 0; rest /= 4) radices_.push_back(4);
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  if (rest == 1) {
    for (int64_t i = 0; i < length; ++i) roots_[i] = turn(i, length);
    scratch_.resize(length);
    return;
  }
  const auto padded_length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  padded_ = std::make_unique<Fft>(padded_length);
  chirp_spectrum_.resize(padded_length);
  for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), ++i) {
    roots_[i] = turn(square, 2 * length);
    chirp_spectrum_[i] = std::conj(roots_[i]) / static_cast<double>(padded_length);
    chirp_spectrum_[(padded_length - i) % padded_length] = chirp_spectrum_[i];
  }
  padded_->transform(chirp_spectrum_);
}

/// One step of Stockham's algorithm, which sorts as it goes. `stride` is the product of the earlier radices.
void Fft::pass(const Complex* from, Complex* to, int64_t radix, int64_t stride) const {
  const int64_t apart = length_ / radix;
  std::array<Complex, kLargestRadix> terms;
  for (int64_t first = 0; first < apart; first += stride) {
    for (int64_t lane = 0; lane < stride; ++lane) {
      const Complex* x = from + first + lane;
      Complex* y = to + first * radix + lane;
      if (radix == 4) {
        const Complex even_sum = x[0] + x[2 * apart];
        const Complex even_difference = x[0] - x[2 * apart];
        const Complex odd_sum = x[apart] + x[3 * apart];
        const Complex odd_difference = times_minus_i(x[apart] - x[3 * apart]);
        y[0] = even_sum + odd_sum;
        y[stride] = times(even_difference + odd_difference, roots_[first]);
        y[2 * stride] = times(even_sum - odd_sum, roots_[2 * first]);
        y[3 * stride] = times(even_difference - odd_difference, roots_[3 * first]);
      } else if (radix == 2) {
        y[0] = x[0] + x[apart];
        y[stride] = times(x[0] - x[apart], roots_[first]);
      } else {
        // Terms j and radix - j have conjugate factors, so their sum and their difference take real ones.
        y[0] = x[0];
        for (int64_t j = 1; 2 * j < radix; ++j) {
          terms[j] = x[j * apart] + x[(radix - j) * apart];
          terms[radix - j] = x[j * apart] - x[(radix - j) * apart];
          y[0] += terms[j];
        }
        for (int64_t k = 1; 2 * k < radix; ++k) {
          Complex cosines = x[0];
          Complex sines;
          for (int64_t j = 1, power = k; 2 * j < radix; ++j, power += power + k < radix ? k : k - radix) {
            cosines += terms[j] * roots_[power * apart].real();
            sines -= terms[radix - j] * roots_[power * apart].imag();
          }
          y[k * stride] = times(cosines + times_minus_i(sines), roots_[k * first]);
          y[(radix - k) * stride] = times(cosines - times_minus_i(sines), roots_[(radix - k) * first]);
        }
      }
    }
  }
}

void Fft::convolve_with_chirp(std::vector<Complex>& values) {
  scratch_.assign(chirp_spectrum_.size(), {});
  for (int64_t i = 0; i < length_; ++i) scratch_[i] = times(values[i], roots_[i]);
  padded_->transform(scratch_);
  for (size_t i = 0; i < scratch_.size(); ++i) scratch_[i] = std::conj(times(scratch_[i], chirp_spectrum_[i]));
  padded_->transform(scratch_);
  for (int64_t i = 0; i < length_; ++i) values[i] = times(std::conj(scratch_[i]), roots_[i]);
}

void Fft::transform(std::vector<Complex>& values) {
  if (padded_ != nullptr) return convolve_with_chirp(values);
  int64_t stride = 1;
  for (const int64_t radix : radices_) {
    pass(values.data(), scratch_.data(), radix, stride);
    values.swap(scratch_);
    stride *= radix;
  }
}

}  // namespace turnout
