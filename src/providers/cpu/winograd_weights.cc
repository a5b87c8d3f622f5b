#include "providers/cpu/winograd_weights.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace turnout::cpu {
namespace {

/// What a tap adds to the weight at a point.
double share_of_tap(WinogradAxis axis, int point, int64_t tap) {
  if (point == axis.points() - 1) return tap == axis.taps - 1 ? 1 : 0;
  const auto value_of = [axis](int index) { return index == 0 ? 0 : axis.root((index - 1) / 2) * (index % 2 * 2 - 1); };
  double share = std::pow(value_of(point), tap);
  for (int other = 0; other < axis.points() - 1; ++other) {
    if (other != point) share /= value_of(point) - value_of(other);
  }
  return share;
}

}  // namespace

WinogradWeights::WinogradWeights(const VectorKernels& vector, WinogradKind kind, int64_t filters, int64_t channels,
                                 int64_t width)
    : vector_(&vector),
      form_(kWinogradForms[kind]),
      filters_(filters),
      channels_(channels),
      width_(width),
      pieces_(divide_up(width_ - 1, form_.across.outputs)) {}

int64_t WinogradWeights::strips() const { return divide_up(filters_, kStrip); }

int64_t WinogradWeights::filters_in(int64_t strip) const { return std::min(kStrip, filters_ - strip * kStrip); }

int64_t WinogradWeights::transformed_size() const {
  return offset(strips() - 1) + form_.points() * layout_of(strips() - 1).size();
}

Segment WinogradWeights::pieces_at(int point) const {
  if (form_.down.taps > 1 || point != form_.points() - 1) return {0, pieces_};
  // Infinity sees only a piece's last tap, which only the last piece can have.
  const bool has_last_tap = (pieces_ - 1) * form_.across.outputs + form_.across.taps == width_;
  return {pieces_ - 1, has_last_tap ? 1 : 0};
}

std::vector<float> WinogradWeights::transform() const {
  std::vector<float> shares;
  for (int64_t piece = 0; piece < pieces_; ++piece) {
    const int64_t first = piece * form_.across.outputs;
    const int64_t end = piece + 1 == pieces_ ? width_ : first + form_.across.outputs;
    for (int point = 0; point < form_.points(); ++point) {
      for (int64_t tap = 0; tap < form_.down.taps * width_; ++tap) {
        const int64_t x = tap % width_;
        const double down = share_of_tap(form_.down, point / form_.across.points(), tap / width_);
        const double across =
            x >= first && x < end ? share_of_tap(form_.across, point % form_.across.points(), x - first) : 0;
        shares.push_back(static_cast<float>(down * across));
      }
    }
  }
  return shares;
}

void WinogradWeights::pack(const float* source, const std::vector<float>& scale, int64_t strip, float* target) const {
  const std::vector<float> shares = transform();
  const Segment taps = {0, this->taps()};
  const int64_t filter_size = channels_ * taps.length;
  std::vector<float> plain(filter_size * vector_->panel_width);
  const PanelLayout layout = layout_of(strip);
  for (int64_t panel = 0; panel < layout.panels(); ++panel) {
    const int64_t first = strip * kStrip + layout.first_column(panel);
    const int64_t width = layout.width_of(panel);
    const PanelLayout alone(*vector_, filter_size, layout.columns_in(panel));
    alone.pack({source + first * filter_size, 1, filter_size}, plain.data());
    if (!scale.empty()) alone.scale(0, &scale[first], plain.data());
    float* direct = target + plain_offset(strip) + plain_layout_of(strip).offset(panel);
    for (int64_t tap = 0; tap < taps.length; ++tap) {
      for (int64_t channel = 0; channel < channels_; ++channel, direct += width)
        std::copy_n(&plain[(channel * taps.length + tap) * width], width, direct);
    }
    // The taps of one channel are themselves a panel, so the transform is a product.
    for (int64_t row = 0; row < pieces_ * channels_; ++row) {
      vector_->multiply_panel({.a = &shares[row / channels_ * form_.points() * taps.length],
                               .a_stride = taps.length,
                               .segments = {&taps, 1},
                               .panel = &plain[row % channels_ * taps.length * width],
                               .rows = form_.points(),
                               .columns = width,
                               .c = target + offset(strip) + layout.offset(panel, row),
                               .c_stride = layout.size()});
    }
  }
}

}  // namespace turnout::cpu
