#pragma once

#include <span>
#include <vector>

#include "providers/cpu/context.h"

namespace turnout::cpu {

/// A chain of elementwise functions, as data. It runs over tiles that stay in L1, one function at a time, so memory is
/// crossed once however long the chain is.
class ElementProgram {
 public:
  static constexpr size_t kMaxInstructions = 16;
  static constexpr size_t kMaxInputs = kMaxInstructions + 1;

  struct Operand {
    enum class Kind : uint8_t { Scalar, Input, Result };
    static Operand input(size_t index) { return {Kind::Input, index}; }
    static Operand scalar(float value) { return {Kind::Scalar, 0, value}; }

    Kind kind = Kind::Scalar;
    size_t index = 0;
    float value = 0;
  };

  /// Returns the new instruction's result. The last one's is the program's.
  Operand append(ElementFunction function, Operand a, Operand b);
  Operand append(ElementFunction function, Operand a) { return append(function, a, a); }
  /// Appends a program that has one input.
  Operand append(const ElementProgram& unary, Operand input);

  bool empty() const { return instructions_.empty(); }
  /// A rough time for one element, in nanoseconds.
  double cost() const;

  /// Runs over a block. The target may be exactly one of the inputs.
  void run(const VectorKernels& vector, std::span<const ElementSource> inputs, float* target, int64_t target_stride,
           int64_t rows, int64_t columns) const;

 private:
  struct Instruction {
    ElementFunction function;
    Operand a;
    Operand b;
  };

  std::vector<Instruction> instructions_;
};

}  // namespace turnout::cpu
