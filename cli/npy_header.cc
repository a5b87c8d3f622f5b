#include "npy_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

namespace turnout::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;

std::string_view take(std::string_view& file, size_t size) {
  if (file.size() < size) throw std::invalid_argument("it is cut short in its header");
  const std::string_view front = file.substr(0, size);
  file.remove_prefix(size);
  return front;
}

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class DictionaryParser {
 public:
  explicit DictionaryParser(std::string_view text) : text_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    std::set<std::string_view> keys;
    expect("{");
    until("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      read_entry(key, header);
      keys.insert(key);
    });
    if (keys.size() != 3) damaged("descr, fortran_order and shape");
    return header;
  }

 private:
  void read_entry(std::string_view key, NpyHeader& header) {
    if (key == "descr") {
      if (accept("[")) throw std::invalid_argument("it holds a structured array, which is no tensor");
      header.descr = quoted();
    } else if (key == "fortran_order") {
      header.fortran_order = accept("True");
      if (!header.fortran_order) expect("False");
    } else if (key == "shape") {
      header.shape.clear();
      expect("(");
      until(")", [&] { header.shape.push_back(size()); });
    } else {
      damaged("only descr, fortran_order and shape");
    }
  }

  // Items with commas between them, and perhaps one after the last.
  template <typename ReadItem>
  void until(std::string_view end, ReadItem read_item) {
    while (!accept(end)) {
      read_item();
      if (!accept(",")) return expect(end);
    }
  }

  std::string_view quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = text_.find(quote);
    if (end == std::string_view::npos) damaged("a closing quote");
    return take(text_, end + 1).substr(0, end);
  }

  int64_t size() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value);
    if (error != std::errc() || value < 0) damaged("a size");
    text_.remove_prefix(end - text_.data());
    accept("L");  // Python 2's suffix for long integers
    return value;
  }

  void skip_spaces() { text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = text_.starts_with(token);
    if (found) text_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(token);
  }

  [[noreturn]] static void damaged(std::string_view expected) {
    throw std::invalid_argument(fmt::format("its header is damaged (expected {})", expected));
  }

  std::string_view text_;
};

}  // namespace

NpyHeader take_npy_header(std::string_view& file) {
  if (file.empty()) throw std::invalid_argument("it is empty");
  if (file.starts_with("PK")) throw std::invalid_argument("it is an archive, so its name must end in .npz");
  if (!file.starts_with(kMagic)) throw std::invalid_argument("it is not a .npy file, as numpy.save writes them");
  take(file, kMagic.size());

  const int version = static_cast<unsigned char>(take(file, 2).front());
  if (version < 1 || version > 3) {
    throw std::invalid_argument(fmt::format("it has version {} of the .npy format; expected 1 to 3", version));
  }
  const std::string_view field = take(file, version == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t index = field.size(); index-- > 0;) length = length << 8 | static_cast<unsigned char>(field[index]);
  return DictionaryParser(take(file, length)).parse();
}

std::string format_npy_header(std::string_view descr, const Shape& shape) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const bool is_short = text.size() + kAlignment <= 0xffff;
  const size_t field_size = is_short ? 2 : 4;
  std::string header(kMagic);
  header += {is_short ? '\1' : '\2', '\0'};
  text.append(kAlignment - 1 - (header.size() + field_size + text.size()) % kAlignment, ' ');
  text += '\n';
  for (size_t index = 0; index < field_size; ++index) header += static_cast<char>(text.size() >> (8 * index));
  return header + text;
}

}  // namespace turnout::cli
