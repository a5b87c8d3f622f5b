#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

namespace turnout {

/// The forward discrete Fourier transform of one length, in O(n log n) for any. It has scratch space, so serves one
/// thread.
class Fft {
 public:
  using Complex = std::complex<double>;

  /// For a length of at least 1.
  explicit Fft(int64_t length);

  /// `values` has the length. Its memory may be exchanged for other.
  void transform(std::vector<Complex>& values);

 private:
  void pass(const Complex* from, Complex* to, int64_t radix, int64_t stride) const;
  void convolve_with_chirp(std::vector<Complex>& values);

  int64_t length_;
  std::vector<int64_t> radices_;
  /// The powers of the root of unity; or, with `padded_`, the chirp.
  std::vector<Complex> roots_;
  std::vector<Complex> scratch_;
  /// A length with a large prime factor takes Bluestein's way, through a convolution of a longer one.
  std::unique_ptr<Fft> padded_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace turnout
