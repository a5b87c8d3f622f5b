#pragma once

#include <memory>
#include <set>
#include <string>

#include "engine/kernel.h"

namespace turnout::testing {

/// Runs each of a library's kernels on copies of its operands and scratch. Each copy has an unreadable page on one
/// side, the front or the back, and guard bytes on the other. A write to those or to an input is thrown as an Error,
/// and outputs start as a value that no test expects. The names of the kernels that ran are added to `launched`.
std::unique_ptr<KernelLibrary> guard_kernels(std::unique_ptr<KernelLibrary> kernels, bool page_in_front,
                                             std::set<std::string>& launched);

}  // namespace turnout::testing
