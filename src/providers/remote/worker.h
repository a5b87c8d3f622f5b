#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>

#include "base/retention.h"
#include "providers/remote/channel.h"
#include "providers/remote/protocol.h"

namespace turnout::remote {

/// A worker process, from the caller's side. Any thread may call, and each gets a channel and a thread over there.
class Worker {
 public:
  struct Call {
    Request request;
    FunctionRef<void(MessageWriter&)> write = nothing_to_write;
    FunctionRef<void(MessageReader&)> read = nothing_to_read;
    /// A descriptor to send along, or -1.
    int attached = -1;
    const RunOptions* options = nullptr;
  };

  /// With a `timeout` other than 0, the process is killed when a call takes longer, slow steps aside.
  explicit Worker(std::chrono::milliseconds timeout);

  /// One round trip. It throws what the worker threw, or ProviderError if that has crashed or hangs.
  void call(const Call& call);
  /// The worker learns of it with the next call.
  void release_program(uint64_t program);
  void kill() { process_->kill(); }

 private:
  static constexpr auto nothing_to_write = [](MessageWriter& /*message*/) {};
  static constexpr auto nothing_to_read = [](MessageReader& /*message*/) {};

  std::unique_ptr<Channel> take_channel();
  void await_answer(Channel& channel, const Call& call);
  [[noreturn]] void fail_as_ended();

  std::chrono::milliseconds timeout_;
  /// Closed once the worker has it.
  Descriptor progress_file_ = create_memory_file(sizeof(std::atomic<int>));
  SharedMemory progress_ = {progress_file_.get(), 0};
  const std::atomic<int>* slow_steps_ = reinterpret_cast<std::atomic<int>*>(progress_.reach(sizeof(int)));
  std::optional<Socket> control_;
  std::unique_ptr<ChildProcess> process_;
  std::atomic<bool> has_timed_out_ = false;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Channel>> idle_;
  Retention retention_;
  std::vector<uint64_t> released_;
};

}  // namespace turnout::remote
