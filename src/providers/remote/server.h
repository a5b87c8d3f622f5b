#pragma once

namespace turnout::remote {

/// The worker's side: hosts one provider until the parent lets go of it or dies. It ends the process without running
/// any driver's exit handlers.
[[noreturn]] void serve(int parent);

}  // namespace turnout::remote
