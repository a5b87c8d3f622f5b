#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace turnout {

enum class ErrorCode {
  NoSuchFile,       ///< The model or its external data cannot be opened.
  InvalidProtobuf,  ///< The bytes are not an ONNX model, or are cut short.
  InvalidArgument,  ///< An option or an input is wrong.
  InvalidGraph,     ///< The model breaks the ONNX specification.
  NotImplemented,   ///< The model is valid, but needs an operator or a type that Turnout lacks.
  Fail,             ///< Anything else: a newer opset, a cancelled run, no memory left.
  Placement,        ///< The listed providers, or the pins, leave a node with nowhere to run.
  Provider,         ///< A device or its driver failed. The error is a ProviderError.
};

/// Every failure that Turnout reports. A session stays usable after one.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string node = {})
      : std::runtime_error(message), code_(code), node_(std::move(node)) {}

  ErrorCode code() const noexcept { return code_; }
  /// The node at fault, which what() names too; empty where no single node is.
  const std::string& node() const noexcept { return node_; }

 private:
  ErrorCode code_;
  std::string node_;
};

enum class ProviderCause { Unavailable, Busy, OutOfMemory, Lost, Timeout, Compile };

class ProviderError : public Error {
 public:
  ProviderError(ProviderCause cause, const std::string& message, std::string node = {})
      : Error(ErrorCode::Provider, message, std::move(node)), cause_(cause) {}

  ProviderCause cause() const noexcept { return cause_; }

 private:
  ProviderCause cause_;
};

}  // namespace turnout
