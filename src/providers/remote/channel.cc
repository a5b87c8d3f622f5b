#include "providers/remote/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>

namespace turnout::remote {
namespace {

// A multiple of every page size.
constexpr size_t kHeaderBytes = 64 << 10;
constexpr auto kSpin = std::chrono::microseconds(100);

struct Envelope {
  explicit Envelope(uint64_t& notice) : part{&notice, sizeof(notice)} {}
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr header = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
};

}  // namespace

std::array<Socket, 2> Socket::pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) fail_system_call("creating sockets");
  return {Socket(Descriptor(ends[0])), Socket(Descriptor(ends[1]))};
}

bool Socket::send(uint64_t notice, std::span<const int> descriptors) const {
  Envelope envelope(notice);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  envelope.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  if (!descriptors.empty()) {
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(number(), &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(notice);
}

Socket::Arrival Socket::receive(std::chrono::milliseconds patience, uint64_t& notice, Descriptors& descriptors) const {
  pollfd wanted = {number(), POLLIN, 0};
  if (poll(&wanted, 1, static_cast<int>(patience.count())) <= 0) return Arrival::Nothing;
  Envelope envelope(notice);
  const ssize_t count = recvmsg(number(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return Arrival::Nothing;
  if (count != sizeof(notice)) return Arrival::Closed;
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  int numbers[2] = {-1, -1};
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(numbers, CMSG_DATA(rights), std::min(sizeof(numbers), rights->cmsg_len - CMSG_LEN(0)));
  descriptors = {Descriptor(numbers[0]), Descriptor(numbers[1])};
  return Arrival::Notice;
}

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

void Channel::spin_for_message() const {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  pollfd wanted = {socket_.number(), POLLIN, 0};
  // The other process may be waiting for this very core.
  while (poll(&wanted, 1, 0) == 0 && std::chrono::steady_clock::now() < deadline) sched_yield();
}

}  // namespace turnout::remote
