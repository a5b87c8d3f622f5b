#pragma once

#include <chrono>
#include <optional>

#include "base/os/socket.h"
#include "providers/remote/message.h"
#include "turnout/options.h"

namespace turnout::remote {

/// One conversation with the worker, in turns. A message lies in shared memory, and the socket carries its length.
class Channel {
 public:
  static Descriptor create_memory();
  Channel(Socket socket, Descriptor memory);

  /// Those of the run in the worker. Both processes see them.
  RunOptions& run_options() { return *reinterpret_cast<RunOptions*>(header_.reach(sizeof(RunOptions))); }

  /// It overwrites the last message.
  MessageWriter writer() { return MessageWriter(body_); }
  bool send(const MessageWriter& message, std::span<const int> descriptors = {}) const;

  /// Watches for a moment without sleeping, since waking a process costs more than a small run.
  void spin_for_message() const;
  Socket::Arrival receive(std::chrono::milliseconds patience) { return socket_.receive(patience, length_, attached_); }
  /// The message that has arrived, and the descriptor that came with it.
  MessageReader reader() { return MessageReader({body_.reach(length_), length_}); }
  Descriptor take_attached() { return std::move(attached_[0]); }

  /// The longer message of the exchange that has just ended.
  size_t note_exchange(size_t request_bytes);
  /// The longest so far. Its memory cannot shrink.
  size_t held_bytes() const { return largest_; }
  /// Whether the process was running short of descriptors when this took its two.
  bool holds_scarce_descriptors() const { return is_scarce_; }

 private:
  Socket socket_;
  Descriptor memory_;
  SharedMemory header_;
  SharedMemory body_;
  uint64_t length_ = 0;
  Socket::Descriptors attached_;
  size_t largest_ = 0;
  bool is_scarce_ = memory_.is_scarce();
};

}  // namespace turnout::remote
