#include "ops/generation/decoder.h"

#include <algorithm>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"

namespace turnout {
namespace {

using Family = SearchSubgraphs::Family;

/// The last `count` tokens of each sequence.
Tensor tokens_tensor(const std::vector<Tokens>& sequences, int64_t count) {
  Tensor tensor(DataType::Int64, {std::ssize(sequences), count});
  int64_t* target = tensor.data<int64_t>();
  for (const Tokens& sequence : sequences) target = std::copy(sequence.end() - count, sequence.end(), target);
  return tensor;
}

/// Picks along an axis that must have `size` entries.
Tensor picked_rows(const Tensor& source, size_t axis, int64_t size, const std::vector<int64_t>& rows) {
  if (source.shape().size() <= axis || source.shape()[axis] != size) {
    fail(ErrorCode::InvalidArgument, "a subgraph's state of shape {} does not have {} rows along axis {}",
         to_string(source.shape()), size, axis);
  }
  Shape shape = source.shape();
  shape[axis] = std::ssize(rows);
  Tensor target(source.type(), std::move(shape));
  const AxisSplit split(source.shape(), axis);
  const int64_t bytes = split.inner * static_cast<int64_t>(element_size(source.type()));
  std::byte* next = target.data<std::byte>();
  for (int64_t outer = 0; bytes != 0 && outer < split.outer; ++outer) {
    for (const int64_t row : rows)
      next = std::copy_n(source.data<std::byte>() + (outer * size + row) * bytes, bytes, next);
  }
  return target;
}

/// `source` at the start of a tensor that is `size` long on that axis, and else holds `filler`, or zeros.
Tensor lengthened(const Tensor& source, size_t axis, int64_t size, const Tensor* filler = nullptr) {
  if (source.shape().size() <= axis || source.shape()[axis] > size) {
    fail(ErrorCode::InvalidArgument, "a subgraph's state of shape {} does not fit a length of {}",
         to_string(source.shape()), size);
  }
  Shape shape = source.shape();
  shape[axis] = size;
  Tensor target(source.type(), shape);
  fill(target, filler);
  copy_box(source.shape(), source, {contiguous_strides(source.shape())}, target, {contiguous_strides(shape)});
  return target;
}

/// A subgraph is compiled for the sizes that it declares.
bool fits_declaration(const Tensor& tensor, const ValueInfo& declared) {
  return !declared.shape ||
         std::ranges::equal(tensor.shape(), *declared.shape,
                            [](int64_t size, const Dimension& wanted) { return wanted.size.value_or(size) == size; });
}

}  // namespace

Decoder::Decoder(const SearchSubgraphs& subgraphs, const DynamicOperands& operands, const Request& request)
    : subgraphs_(subgraphs), operands_(operands), request_(request), feeds_(subgraphs.roles.size()) {}

std::span<Tensor> Decoder::feeds(Role role) {
  return std::span(feeds_).subspan(std::ranges::find(subgraphs_.roles, role) - subgraphs_.roles.begin(),
                                   subgraphs_.count(role));
}

std::vector<Value> Decoder::run(size_t region, std::vector<Tensor> inputs) const {
  std::vector<Value> arguments;
  for (const ValueInfo& declared : subgraphs_.signatures[region].inputs) {
    const Tensor input = std::move(inputs[arguments.size()]);
    if (!fits_declaration(input, declared)) {
      fail(ErrorCode::InvalidArgument, "the {}'s input '{}' would have shape {}, which is not the one that it declares",
           subgraphs_.name_of(region), declared.name, to_string(input.shape()));
    }
    arguments.emplace_back(converted(input, declared.element_type));
  }
  for (const Value* capture : operands_.inputs.last(operands_.capture_count)) arguments.push_back(*capture);
  return operands_.run_region(region, std::move(arguments));
}

Tensor Decoder::last_logits(size_t region, const Tensor& logits, int64_t rows) const {
  const Shape& shape = logits.shape();
  if (shape.size() != 3 || shape[0] != rows || shape[1] == 0 || shape[2] < subgraphs_.vocabulary) {
    fail(ErrorCode::InvalidArgument, "the {}'s logits must have shape [{}, length, {}], but have {}",
         subgraphs_.name_of(region), rows, subgraphs_.vocabulary, to_string(shape));
  }
  Tensor last(logits.type(), {rows, subgraphs_.vocabulary});
  copy_box(last.shape(), logits, {{shape[1] * shape[2], 1}, (shape[1] - 1) * shape[2]}, last);
  return converted<float>(last);
}

Tensor Decoder::decode(size_t region, int64_t rows) {
  const std::vector<Value> results = run(region, feeds_);
  for (size_t i = 1; Tensor & past : feeds(Role::Past)) past = results[i++].tensor();
  rows_ = rows;
  return last_logits(region, results[0].tensor(), rows);
}

void Decoder::make_empty_pasts(size_t region, int64_t rows) {
  const bool is_gpt = subgraphs_.family == Family::Gpt;
  const int64_t length = subgraphs_.count(Role::PastLength) != 0 ? request_.max_length : 0;
  for (Tensor& past : feeds(Role::Past)) {
    const ValueInfo& declared = subgraphs_.signatures[region].inputs[&past - feeds_.data()];
    const std::vector<Dimension> sizes = declared.shape.value_or(std::vector<Dimension>());
    const auto size_at = [&](size_t from_end) {
      const std::optional<int64_t> size =
          sizes.size() >= from_end ? sizes.end()[-static_cast<int>(from_end)].size : std::nullopt;
      require(size.has_value(), ErrorCode::InvalidGraph, "the input '{}' must declare its heads and their size",
              declared.name);
      return size.value_or(0);
    };
    Shape shape = {rows, size_at(3), length, size_at(1)};
    if (is_gpt) shape.insert(shape.begin(), 2);
    past = zeros(declared.element_type, std::move(shape));
  }
}

void Decoder::describe_buffers(int64_t past_length, int64_t beams) {
  for (Tensor& feed : feeds(Role::PastLength)) feed = make_vector<int64_t>({past_length});
  for (Tensor& feed : feeds(Role::BeamWidth)) feed = make_vector<int64_t>({beams});
  for (Tensor& feed : feeds(Role::CacheIndirection)) {
    // The buffers follow their beams, so each beam reads its own.
    feed = Tensor(DataType::Int32, {request_.input.shape()[0], beams, request_.max_length});
    for (int64_t i = 0; i < feed.size(); ++i)
      feed.data<int32_t>()[i] = static_cast<int32_t>(i / request_.max_length % beams);
  }
}

Tensor Decoder::start(const std::vector<Tokens>& prompts) {
  describe_buffers(0, 1);
  feeds(Role::Tokens)[0] = tokens_tensor(prompts, std::ssize(prompts[0]));
  return subgraphs_.family == Family::Gpt ? start_gpt(prompts) : start_with_encoder(prompts);
}

Tensor Decoder::start_gpt(const std::vector<Tokens>& prompts) {
  std::vector<int64_t> mask;
  std::vector<int64_t> positions;
  for (const Tokens& prompt : prompts) {
    int64_t count = 0;
    for (const int64_t token : prompt) {
      mask.push_back(token != request_.pad ? 1 : 0);
      positions.push_back(token != request_.pad ? count++ : 0);
    }
    prompt_tokens_.push_back(count);
  }
  if (request_.attention_mask != nullptr) mask = to_integers(*request_.attention_mask);
  feeds(Role::Positions)[0] = make_tensor(request_.input.shape(), positions);
  feeds(Role::Mask)[0] = make_tensor(request_.input.shape(), mask);
  const size_t region = subgraphs_.signatures.size() - 1;
  make_empty_pasts(region, std::ssize(prompts));
  return decode(region, std::ssize(prompts));
}

Tensor Decoder::start_with_encoder(const std::vector<Tokens>& prompts) {
  const int64_t rows = std::ssize(prompts);
  std::vector<Tensor> inputs = {request_.input};
  if (subgraphs_.family == Family::T5) {
    // Only padding on the left is masked, since T5 may end its input with the same token.
    std::vector<int64_t> mask = to_integers(request_.input);
    const int64_t length = request_.input.shape()[1];
    for (int64_t i = 0; i < std::ssize(mask); ++i)
      mask[i] = mask[i] != request_.pad || (i % length != 0 && mask[i - 1] != 0) ? 1 : 0;
    inputs.push_back(request_.attention_mask != nullptr ? *request_.attention_mask : make_tensor({rows, length}, mask));
    for (Tensor& feed : feeds(Role::EncoderTokens)) feed = inputs[0];
    for (Tensor& feed : feeds(Role::Mask)) feed = inputs[1];
  }
  inputs.push_back(feeds(Role::Tokens)[0]);
  const std::vector<Value> results = run(SearchSubgraphs::kFirstStep, std::move(inputs));
  for (size_t i = results.size() - subgraphs_.count(Role::CrossPast); Tensor & past : feeds(Role::CrossPast))
    past = results[i++].tensor();
  if (!subgraphs_.encoder_gives_logits) {
    make_empty_pasts(0, rows);
    return decode(0, rows);
  }
  for (Tensor& feed : feeds(Role::HiddenStates)) feed = results[1].tensor();
  for (size_t i = 2; Tensor & past : feeds(Role::Past)) {
    past = results[i++].tensor();
    if (subgraphs_.count(Role::PastLength) != 0) past = lengthened(past, 2, request_.max_length);
  }
  rows_ = rows;
  return last_logits(SearchSubgraphs::kFirstStep, results[0].tensor(), rows);
}

void Decoder::follow(const std::vector<int64_t>& parents) {
  if (parents == first_axes(rows_)) return;
  for (Tensor& past : feeds(Role::Past))
    past = picked_rows(past, subgraphs_.family == Family::Gpt ? 1 : 0, rows_, parents);
  if (std::ssize(parents) == rows_) return;
  // The beams of a row share these, so they are repeated once and then stay.
  for (const Role role : {Role::Mask, Role::EncoderTokens, Role::HiddenStates, Role::CrossPast}) {
    for (Tensor& feed : feeds(role)) feed = picked_rows(feed, 0, rows_, parents);
  }
}

Tensor Decoder::step(const std::vector<Tokens>& sequences, const std::vector<int64_t>& parents) {
  const int64_t rows = std::ssize(sequences);
  const int64_t length = std::ssize(sequences[0]);
  follow(parents);
  describe_buffers(length - 1, request_.beams);
  feeds(Role::Tokens)[0] = tokens_tensor(sequences, subgraphs_.takes_sequence ? length : 1);
  if (subgraphs_.family == Family::Gpt) {
    std::vector<int64_t> positions(rows, length - 1 - request_.input.shape()[1]);
    for (int64_t row = 0; row < rows; ++row) positions[row] += prompt_tokens_[row / request_.beams];
    feeds(Role::Positions)[0] = make_tensor({rows, 1}, positions);
    const Tensor one = make_scalar<int64_t>(1);
    feeds(Role::Mask)[0] = lengthened(feeds(Role::Mask)[0], 1, length, &one);
  }
  return decode(0, rows);
}

}  // namespace turnout
