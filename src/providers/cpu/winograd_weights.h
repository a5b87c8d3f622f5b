#pragma once

#include <vector>

#include "providers/cpu/gemm_plan.h"

namespace turnout::cpu {

/// A convolution's weights at Winograd's points: for each strip of filters, a packed matrix for each point, in the
/// order of their use. The plain weights follow, for the tiles that are summed directly.
class WinogradWeights {
 public:
  /// The sums of this many filters are transformed back together. It is a multiple of every panel's width.
  static constexpr int64_t kStrip = 64;

  /// A line of taps that is longer than the form's is cut into pieces that lie one tile apart, so
  /// that each input tile is still transformed once.
  WinogradWeights(const VectorKernels& vector, WinogradKind kind, int64_t filters, int64_t channels, int64_t width);

  int64_t channels() const { return channels_; }
  int64_t pieces() const { return pieces_; }
  int64_t strips() const;
  int64_t filters_in(int64_t strip) const;
  PanelLayout layout_of(int64_t strip) const { return {*vector_, pieces_ * channels_, filters_in(strip)}; }
  int64_t offset(int64_t strip) const { return strip * kStrip * pieces_ * channels_ * form_.points(); }
  /// Of the weights at the points.
  int64_t transformed_size() const;
  int64_t taps() const { return form_.down.taps * width_; }
  PanelLayout plain_layout_of(int64_t strip) const { return {*vector_, taps() * channels_, filters_in(strip)}; }
  int64_t plain_offset(int64_t strip) const { return transformed_size() + strip * kStrip * taps() * channels_; }
  int64_t size() const { return plain_offset(strips() - 1) + plain_layout_of(strips() - 1).size(); }
  /// The pieces whose weights at this point are not all zeros.
  Segment pieces_at(int point) const;

  /// `scale` has a factor for each filter, or is empty.
  void pack(const float* source, const std::vector<float>& scale, int64_t strip, float* target) const;

 private:
  /// [piece][point][tap]
  std::vector<float> transform() const;

  const VectorKernels* vector_;
  WinogradForm form_;
  int64_t filters_;
  int64_t channels_;
  int64_t width_;
  int64_t pieces_;
};

}  // namespace turnout::cpu
