#include "providers/remote/channel.h"

namespace turnout::remote {
namespace {

// A multiple of every page size.
constexpr size_t kHeaderBytes = 64 << 10;
constexpr auto kSpin = std::chrono::microseconds(100);

}  // namespace

Descriptor Channel::create_memory() { return create_memory_file(2 * kHeaderBytes); }

Channel::Channel(Socket socket, Descriptor memory)
    : socket_(std::move(socket)),
      memory_(std::move(memory)),
      header_(memory_.get(), 0),
      body_(memory_.get(), kHeaderBytes) {
  header_.reach(kHeaderBytes);
}

bool Channel::send(const MessageWriter& message, std::span<const int> descriptors) const {
  return socket_.send(message.size(), descriptors);
}

size_t Channel::note_exchange(size_t request_bytes) {
  const size_t bytes = std::max<size_t>(request_bytes, length_);
  largest_ = std::max(largest_, bytes);
  return bytes;
}

void Channel::spin_for_message() const { socket_.spin(kSpin); }

}  // namespace turnout::remote
