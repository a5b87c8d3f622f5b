#include "mutator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <iterator>
#include <protozero/varint.hpp>
#include <random>
#include <vector>

#include "turnout/operators.h"

namespace turnout::fuzz {
namespace {

enum Kind { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Part {
  uint64_t key = 0;
  int64_t number = 0;
  std::string bytes;
  /// If the bytes read as a message.
  std::vector<Part> parts;

  uint64_t kind() const { return key & 7; }
  bool is_text() const { return kind() == kBytes && parts.empty() && std::ranges::all_of(bytes, ::isprint); }
};

bool take_number(std::string_view& rest, uint64_t& number) {
  number = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/// Nothing if it is no message.
std::vector<Part> parse(std::string_view rest, int depth = 0) {
  std::vector<Part> parts;
  while (!rest.empty()) {
    Part& part = parts.emplace_back();
    if (depth > 30 || !take_number(rest, part.key) || part.key < 8 || part.key >= 256) return {};
    uint64_t number = part.kind() == kFixed64 ? 8 : 4;
    const bool is_fixed = part.kind() == kFixed32 || part.kind() == kFixed64;
    if (!is_fixed && (part.kind() > kBytes || !take_number(rest, number))) return {};
    part.number = static_cast<int64_t>(number);
    if (part.kind() == kVarint) continue;
    if (number > rest.size()) return {};
    part.bytes = rest.substr(0, number);
    rest.remove_prefix(number);
    if (!is_fixed && !part.is_text()) part.parts = parse(part.bytes, depth + 1);
    if (!part.parts.empty()) part.bytes.clear();
  }
  return parts;
}

std::string encode(const std::vector<Part>& parts) {
  std::string out;
  for (const Part& part : parts) {
    const std::string content = part.bytes + encode(part.parts);
    protozero::write_varint(std::back_inserter(out), part.key);
    if (part.kind() <= kBytes && part.kind() != kFixed64)
      protozero::write_varint(std::back_inserter(out), part.kind() == kVarint ? part.number : content.size());
    out += content;
  }
  return out;
}

struct Place {
  std::vector<Part>* siblings;
  size_t index;
  /// A hash of the keys that lead to the siblings.
  uint64_t path;

  Part& part() const { return (*siblings)[index]; }
  auto position() const { return siblings->begin() + static_cast<std::ptrdiff_t>(index); }
};

void list_places(std::vector<Part>& parts, uint64_t path, std::vector<Place>& places) {
  for (size_t index = 0; index < parts.size(); ++index) {
    places.push_back({&parts, index, path});
    list_places(parts[index].parts, path * 257 + parts[index].key, places);
  }
}

class Mutator {
 public:
  Mutator(std::string_view message, unsigned seed) : parts_(parse(message)), random_(seed) {
    list_places(parts_, 0, places_);
  }

  std::string mutate() {
    if (places_.empty()) return {};
    const unsigned way = random_() % 16;
    if (way < 6) change_number();
    if (way >= 6 && way < 10) change_elements();
    if (way == 10 || way == 11) change_text();
    if (way == 12) change_operator();
    const Place place = one_of(places_);
    if (way == 13 || way == 14) place.siblings->erase(place.position());
    if (way == 15) place.siblings->insert(place.position(), Part(place.part()));
    return encode(parts_);
  }

  std::string take_from(Mutator& donor) {
    if (donor.places_.empty()) return {};
    const Place gift = one_of(donor.places_);
    const Place* place = any_place([&](const Place& each) { return each.path == gift.path; });
    if (place == nullptr) return {};
    if (place->part().key == gift.part().key && random_() % 2 == 0) {
      place->part() = gift.part();
    } else {
      place->siblings->push_back(gift.part());
    }
    return encode(parts_);
  }

 private:
  template <typename Items>
  auto one_of(const Items& items) -> decltype(items[0]) {
    return items[random_() % std::size(items)];
  }

  template <typename Predicate>
  const Place* any_place(const Predicate& is_wanted) {
    const Place* found = nullptr;
    for (unsigned seen = 0; const Place& place : places_) {
      if (is_wanted(place) && random_() % ++seen == 0) found = &place;
    }
    return found;
  }

  int64_t other_number(int64_t number) {
    const auto small = static_cast<int64_t>(random_() % 40);
    const auto power = static_cast<int64_t>(uint64_t{1} << random_() % 64);
    const auto near = static_cast<int64_t>(static_cast<uint64_t>(number) + random_() % 5 - 2);
    const int64_t choices[] = {0,    1,     -1,     small,     small % 9 - 4, near,
                               near, power, ~power, INT64_MAX, INT64_MIN,     INT32_MAX};
    return one_of(choices);
  }

  /// A size must often change in several places at once.
  void change_number() {
    const Place* chosen = any_place([](const Place& place) { return place.part().kind() == kVarint; });
    if (chosen == nullptr) return;
    const int64_t before = chosen->part().number;
    const int64_t after = other_number(before);
    const bool everywhere = random_() % 3 == 0;
    for (const Place& place : places_) {
      const bool is_alike = place.path == chosen->path && place.part().key == chosen->part().key;
      if (&place == chosen || (everywhere && is_alike && place.part().number == before)) place.part().number = after;
    }
  }

  void change_elements() {
    const Place* place =
        any_place([](const Place& each) { return !each.part().bytes.empty() && !each.part().is_text(); });
    if (place == nullptr) return change_number();
    std::string& bytes = place->part().bytes;
    constexpr float kReals[] = {0, -1, 0.5F, 2, 1e-30F, 1e9F, -1e19F, 3e38F, INFINITY, -INFINITY, NAN};
    size_t width = one_of(std::array<size_t, 4>{8, 8, 4, 1});
    while (bytes.size() % width != 0) width /= 2;
    const int64_t bits = width == 4 && random_() % 3 != 0 ? std::bit_cast<int32_t>(one_of(kReals)) : other_number(2);
    std::memcpy(&bytes[random_() % (bytes.size() / width) * width], &bits, width);
  }

  void change_text() {
    const auto is_text = [](const Place& place) { return place.part().is_text(); };
    if (const Place* place = any_place(is_text))
      place->part().bytes = random_() % 4 == 0 ? "" : any_place(is_text)->part().bytes;
  }

  void change_operator() {
    static const std::vector<OperatorInfo> known = operators();
    constexpr uint64_t kTypeOfNode = 4 << 3 | kBytes;
    const Place* place =
        any_place([](const Place& each) { return each.part().key == kTypeOfNode && each.part().is_text(); });
    if (place != nullptr) place->part().bytes = one_of(known).name;
  }

  std::vector<Part> parts_;
  std::vector<Place> places_;
  std::minstd_rand random_;
};

}  // namespace

std::string mutate(std::string_view message, unsigned seed) { return Mutator(message, seed).mutate(); }

std::string cross(std::string_view message, std::string_view donor, unsigned seed) {
  Mutator other(donor, seed);
  return Mutator(message, seed).take_from(other);
}

}  // namespace turnout::fuzz
