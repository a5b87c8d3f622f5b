// The markers and the Huffman coding of ITU T.81, sequential and progressive.

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/image/jpeg.h"

namespace turnout::image {
namespace {

/// The bits of a scan. Past its end they are zeros.
class ScanBits {
 public:
  ScanBits(Bytes file, size_t position) : file_(file), position_(position) {}

  size_t position() const { return position_; }

  int take(int count) {
    for (; held_ < count; held_ += 8) buffer_ = buffer_ << 8 | next_byte();
    held_ -= count;
    return static_cast<int>(buffer_ >> held_ & ((1U << count) - 1));
  }

  int take_signed(int count) {
    require_sound(count <= 16);
    const int value = take(count);
    return count != 0 && value < 1 << (count - 1) ? value - (1 << count) + 1 : value;
  }

  void restart() {
    held_ = 0;
    while (big_endian(file_, position_, 2) == 0xFFFF) ++position_;
    require_sound((big_endian(file_, position_, 2) & 0xFFF8) == 0xFFD0);
    position_ += 2;
  }

 private:
  uint32_t next_byte() {
    const uint32_t byte = big_endian(file_, position_, 1);
    if (byte == 0xFF && big_endian(file_, position_ + 1, 1) != 0) return 0;
    position_ += byte == 0xFF ? 2 : 1;
    return byte;
  }

  Bytes file_;
  size_t position_;
  uint32_t buffer_ = 0;
  int held_ = 0;
};

struct HuffmanTable {
  int take_symbol(ScanBits& bits) const {
    size_t first = 0;
    // How far the code lies past the first one of its length.
    size_t rank = 0;
    for (const uint8_t count : counts) {
      rank = rank * 2 + bits.take(1);
      if (rank < count) return symbols[first + rank];
      rank -= count;
      first += count;
    }
    throw Damaged();
  }

  /// How many codes there are of each length.
  Bytes counts;
  Bytes symbols;
};

/// One component's part in a scan, which covers the coefficients from `first` to `last`.
struct ScanPart {
  void read_block(ScanBits& bits, JpegBlock& block) {
    if (first == 0 && refines) block[0] = static_cast<int16_t>(block[0] | bits.take(1) << shift);
    if (first == 0 && !refines) {
      previous = static_cast<int16_t>(previous + bits.take_signed(dc.take_symbol(bits)));
      block[0] = static_cast<int16_t>(previous * (1 << shift));
    }
    if (last != 0) refines ? refine_band(bits, block) : read_band(bits, block);
  }

  void read_band(ScanBits& bits, JpegBlock& block) {
    for (int k = std::max(first, 1); k <= last && finished_blocks == 0; ++k) {
      const int symbol = ac.take_symbol(bits);
      const int zeros = symbol >> 4;
      if ((symbol & 15) == 0 && zeros != 15) {
        finished_blocks = (1 << zeros) + bits.take(zeros);
        break;
      }
      k += zeros;
      require_sound(k <= last);
      block[k] = static_cast<int16_t>(bits.take_signed(symbol & 15) * (1 << shift));
    }
    if (finished_blocks != 0) --finished_blocks;
  }

  void refine_band(ScanBits& bits, JpegBlock& block) {
    const int unit = 1 << shift;
    for (int k = std::max(first, 1); k <= last; ++k) {
      int zeros = 64;
      int value = 0;
      if (finished_blocks == 0) {
        const int symbol = ac.take_symbol(bits);
        if ((symbol & 15) != 0) value = bits.take(1) != 0 ? unit : -unit;
        if (value == 0 && symbol >> 4 != 15) finished_blocks = (1 << (symbol >> 4)) + bits.take(symbol >> 4);
        if (finished_blocks == 0) zeros = symbol >> 4;
      }
      // Each known coefficient on the way gets a further bit.
      for (; k <= last && (block[k] != 0 || zeros-- > 0); ++k) {
        if (block[k] != 0 && bits.take(1) != 0)
          block[k] = static_cast<int16_t>(block[k] + (block[k] > 0 ? unit : -unit));
      }
      if (k <= last) block[k] = static_cast<int16_t>(value);
    }
    if (finished_blocks != 0) --finished_blocks;
  }

  JpegComponent* component;
  HuffmanTable dc;
  HuffmanTable ac;
  int first;
  int last;
  bool refines;
  int shift;
  int16_t previous = 0;
  /// How many blocks, from this one on, have no new coefficient.
  int finished_blocks = 0;
};

class JpegReader {
 public:
  explicit JpegReader(Bytes file) : file_(file) {}

  JpegFrame read() && {
    for (uint32_t marker = next_marker(); marker != 0xD9; marker = next_marker()) {
      const uint32_t length = big_endian(file_, position_, 2);
      const Bytes segment = part_of(file_, position_ + 2, length - 2);
      position_ += length;
      if (marker == 0xC4) {
        read_huffman_tables(segment);
      } else if (marker >= 0xC0 && marker <= 0xCF) {
        require(marker <= 0xC2, ErrorCode::NotImplemented, "lossless and arithmetic-coded JPEG are not supported");
        read_header(segment);
      }
      if (marker == 0xDA) read_scan(segment);
      if (marker == 0xDB) read_quantization(segment);
      if (marker == 0xDD) restart_interval_ = big_endian(segment, 0, 2);
      // Adobe's segment may say that the colours are stored as they are.
      if (marker == 0xEE && segment.size() >= 12 && segment[0] == 'A') frame_.is_rgb = segment[11] == 0;
    }
    require_sound(scans_ != 0);
    return std::move(frame_);
  }

 private:
  uint32_t next_marker() {
    while (true) {
      const uint32_t pair = big_endian(file_, position_++, 2);
      if (pair < 0xFFC0 || pair == 0xFFFF || (pair >= 0xFFD0 && pair <= 0xFFD8)) continue;
      ++position_;
      return pair & 0xFF;
    }
  }

  void read_huffman_tables(Bytes segment) {
    while (!segment.empty()) {
      require_sound((segment[0] & 0xEC) == 0);
      HuffmanTable& table = tables_[segment[0] >> 4][segment[0] & 3];
      table.counts = part_of(segment, 1, 16);
      size_t total = 0;
      for (const uint8_t count : table.counts) total += count;
      table.symbols = part_of(segment, 17, total);
      segment = segment.subspan(17 + total);
    }
  }

  void read_quantization(Bytes segment) {
    while (!segment.empty()) {
      require_sound((segment[0] & 0xEC) == 0);
      const size_t size = 1 + (segment[0] >> 4);
      for (size_t i = 0; i < 64; ++i) frame_.quantization[segment[0] & 3][i] = big_endian(segment, 1 + i * size, size);
      segment = segment.subspan(1 + 64 * size);
    }
  }

  void read_header(Bytes segment) {
    const size_t count = big_endian(segment, 5, 1);
    require(segment[0] == 8 && (count == 1 || count == 3), ErrorCode::NotImplemented,
            "JPEG is supported only with one or three components of 8 bits");
    frame_.height = big_endian(segment, 1, 2);
    frame_.width = big_endian(segment, 3, 2);
    // Each block takes at least a bit.
    require_sound(frame_.components.empty() && frame_.height * frame_.width / 512 <= std::ssize(file_));
    for (size_t i = 0; i < count; ++i) {
      const Bytes entry = part_of(segment, 6 + 3 * i, 3);
      const JpegComponent& added =
          frame_.components.emplace_back(JpegComponent{entry[0], entry[1] >> 4, entry[1] & 15, entry[2]});
      require_sound(added.across >= 1 && added.across <= 4 && added.down >= 1 && added.down <= 4 && added.table < 4);
      frame_.most_across = std::max(frame_.most_across, added.across);
      frame_.most_down = std::max(frame_.most_down, added.down);
    }
    frame_.is_rgb |= frame_.components[0].id == 'R';
    for (JpegComponent& component : frame_.components) {
      component.width = divide_up(frame_.width * component.across, frame_.most_across);
      component.height = divide_up(frame_.height * component.down, frame_.most_down);
      component.stride = divide_up(frame_.width, 8 * frame_.most_across) * component.across;
      component.blocks.resize(component.stride * divide_up(frame_.height, 8 * frame_.most_down) * component.down);
    }
  }

  std::vector<ScanPart> read_scan_header(Bytes segment) {
    const size_t count = big_endian(segment, 0, 1);
    const Bytes band = part_of(segment, 1 + 2 * count, 3);
    require_sound(count >= 1 && count <= 3 && band[0] <= band[1] && band[1] < 64 && (band[2] & 15) <= 13);
    std::vector<ScanPart> parts;
    for (size_t i = 0; i < count; ++i) {
      const auto component = std::ranges::find(frame_.components, uint32_t{segment[1 + 2 * i]}, &JpegComponent::id);
      const uint8_t tables = segment[2 + 2 * i];
      require_sound(component != frame_.components.end());
      parts.push_back({&*component, tables_[0][tables >> 4 & 3], tables_[1][tables & 3], band[0], band[1],
                       band[2] >= 16, band[2] & 15});
    }
    return parts;
  }

  void read_scan(Bytes segment) {
    // Real files have about ten, and each takes time however short it is.
    require_sound(++scans_ <= 1000);
    std::vector<ScanPart> parts = read_scan_header(segment);
    const bool is_alone = parts.size() == 1;
    const int64_t across =
        is_alone ? divide_up(parts[0].component->width, 8) : divide_up(frame_.width, 8 * frame_.most_across);
    const int64_t down =
        is_alone ? divide_up(parts[0].component->height, 8) : divide_up(frame_.height, 8 * frame_.most_down);
    ScanBits bits(file_, position_);
    for (int64_t unit = 0; unit < across * down; ++unit) {
      const bool restarts = unit != 0 && restart_interval_ != 0 && unit % restart_interval_ == 0;
      if (restarts) bits.restart();
      for (ScanPart& part : parts) {
        if (restarts) part.finished_blocks = part.previous = 0;
        JpegComponent& component = *part.component;
        const int64_t columns = is_alone ? 1 : component.across;
        const int64_t rows = is_alone ? 1 : component.down;
        for (int64_t i = 0; i < rows * columns; ++i)
          part.read_block(bits, component.blocks[(unit / across * rows + i / columns) * component.stride +
                                                 unit % across * columns + i % columns]);
      }
    }
    position_ = bits.position();
  }

  Bytes file_;
  size_t position_ = 2;
  JpegFrame frame_;
  HuffmanTable tables_[2][4];
  int64_t restart_interval_ = 0;
  int scans_ = 0;
};

}  // namespace

JpegFrame read_jpeg_frame(Bytes file) { return JpegReader(file).read(); }

}  // namespace turnout::image
