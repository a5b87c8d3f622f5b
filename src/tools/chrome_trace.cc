
#include <nlohmann/json.hpp>

#include "base/os/process.h"
#include "turnout/profile.h"

namespace turnout {

std::string to_chrome_trace(const std::vector<ProfileEvent>& events) {
  using Kind = ProfileEvent::Kind;
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::string text = "[";
  for (const ProfileEvent& event : events) {
    const bool is_kernel = event.kind == Kind::Node || event.kind == Kind::Copy;
    nlohmann::json entry = {{"cat", is_kernel ? "Node" : "Session"},
                            {"pid", process_id()},
                            {"tid", event.thread},
                            {"ts", Microseconds(event.start).count()},
                            {"dur", Microseconds(event.duration).count()},
                            {"ph", "X"},
                            {"name", event.kind == Kind::Load ? "session_initialization" : "model_run"},
                            {"args", nlohmann::json::object()}};
    if (is_kernel) {
      entry["name"] = event.name + "_kernel_time";
      entry["args"] = {{"op_name", event.op_type}, {"provider", event.provider}};
    }
    text += (text.size() > 1 ? ",\n" : "\n") + entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  return text + "\n]\n";
}

}  // namespace turnout
