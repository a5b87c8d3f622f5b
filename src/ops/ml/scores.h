#pragma once

#include <span>

#include "ops/graph_builder.h"
#include "ops/node_reader.h"

// What the predictors of ai.onnx.ml share: their input, their labels, and what they do to a row of scores.
namespace turnout::ml {

enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform read_post_transform(const NodeReader& node);

void post_transform(PostTransform transform, std::span<double> scores);
/// On the last axis.
Edge* post_transform(PostTransform transform, GraphBuilder& g, Edge* scores);

/// A vector of strings or of int64, which is not empty.
Tensor read_labels(const NodeReader& node, std::string_view integer_attribute);

/// A list of floats, or the tensor that is named like it with "_as_tensor".
std::vector<double> read_reals(const NodeReader& node, const std::string& name);

/// The number of samples in input 0, which is a matrix or one sample, with at least `features` columns.
Dim sample_count(const Inference& node, int64_t features);

/// Those rows of such an input, without a copy if they are of that type.
Tensor samples_of(const Tensor& input, int64_t begin, int64_t end, DataType type);

/// Between tensors of one type.
void copy_element(const Tensor& source, int64_t from, Tensor& target, int64_t to);

}  // namespace turnout::ml
