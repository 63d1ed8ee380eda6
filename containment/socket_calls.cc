// The calls on sockets. With no network, a run reaches only its own.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <span>

#include "containment/calls.h"
#include "containment/shadow.h"

namespace faux::containment {
namespace {

// The run's sockets are bound to this interface. That keeps them on the
// machine, and tells them from older ones.
constexpr int kLoopback = 1;
constexpr int kBindToInterface = 62;

int OptionOf(int socket, int option) {
  int value = 0;
  socklen_t size = sizeof(value);
  Kernel(SYS_getsockopt, socket, SOL_SOCKET, option, &value, &size);
  return value;
}

struct Address {
  Address(const void* given, size_t length)
      : size(std::min(length, sizeof(sockaddr_un))) {
    std::memcpy(&any, given, size);
  }
  // `query` is getsockname or getpeername.
  Address(int query, int socket) : size(sizeof(sockaddr_un)) {
    if (Kernel(query, socket, &any, &size) != 0) size = 0;
  }

  bool is_internet() const {
    return any.ss_family == AF_INET || any.ss_family == AF_INET6;
  }
  // Empty unless it is a local address with a name.
  std::string_view name() const {
    constexpr size_t kStart = offsetof(sockaddr_un, sun_path);
    if (any.ss_family != AF_UNIX || size <= kStart) return {};
    return local.sun_path[0] != '\0'
               ? std::string_view(local.sun_path)
               : std::string_view(local.sun_path, size - kStart);
  }
  bool is_path() const { return !name().empty() && name().front() != '\0'; }

  Result SetPath(std::string_view path) {
    if (path.size() >= sizeof(local.sun_path)) return -ENAMETOOLONG;
    *std::ranges::copy(path, local.sun_path).out = '\0';
    size = offsetof(sockaddr_un, sun_path) + path.size() + 1;
    return 0;
  }

  union {
    sockaddr_storage any = {};
    sockaddr_un local;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  socklen_t size;
};

// The file whose presence says that the run listens on a port or an abstract
// name.
Path ClaimOn(const Policy& policy, int socket, const Address& address) {
  uint64_t key = address.is_internet() ? ntohs(address.v4.sin_port) : 0;
  for (const char letter : address.name())
    key = 1099511628211U * key + letter + 1;
  return Path(policy.scratch(), "/sockets/", OptionOf(socket, SO_TYPE), "-",
              key);
}

Result Refuse(const Policy& policy, const Address& address) {
  if (!address.is_internet()) {
    return policy.Refuse(Event::kConnectionRefused,
                         After(address.name(), address.is_path() ? 0 : 1),
                         ECONNREFUSED);
  }
  std::array<char, INET6_ADDRSTRLEN> host = {};
  const bool is_v4 = address.any.ss_family == AF_INET;
  inet_ntop(address.any.ss_family,
            is_v4 ? static_cast<const void*>(&address.v4.sin_addr)
                  : &address.v6.sin6_addr,
            host.data(), host.size());
  const Text<64> text(host.data(), ":", ntohs(address.v4.sin_port));
  const bool is_here = HasPrefix(text.view(), "127.") ||
                       HasPrefix(text.view(), "::1:") ||
                       HasPrefix(text.view(), "::ffff:127.");
  return policy.Refuse(Event::kConnectionRefused, text.view(),
                       is_here ? ECONNREFUSED : ENETUNREACH);
}

// Points a path at the socket that it stands for, or refuses the address.
Result Admit(const Policy& policy, int socket, Address& address) {
  if (address.is_path()) {
    Entry entry(policy);
    const Result found = entry.Find(AT_FDCWD, address.name(), true);
    if (found < 0 || entry.mode() == 0) return found < 0 ? found : -ENOENT;
    if (!policy.has_network() && !policy.LetsThrough(entry.actual()))
      return Refuse(policy, address);
    return entry.actual() == address.name() ? 0
                                            : address.SetPath(entry.actual());
  }
  if (policy.has_network() ||
      (!address.is_internet() && address.name().empty()))
    return 0;
  const bool is_own = ModeOf(ClaimOn(policy, socket, address).c_str()) != 0 &&
                      (!address.is_internet() ||
                       OptionOf(socket, kBindToInterface) == kLoopback);
  return is_own ? 0 : Refuse(policy, address);
}

Result NewSocket(const Policy& policy, const Call& call) {
  const int family = call.Int(0);
  if (policy.has_network() || family == AF_UNIX || family == AF_NETLINK)
    return call.RunApproved();
  const int type = call.Int(1) & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  if ((family != AF_INET && family != AF_INET6) || type == SOCK_RAW)
    return -EAFNOSUPPORT;
  const Result socket = call.RunApproved();
  if (socket < 0) return socket;
  const Result bound = Kernel(SYS_setsockopt, socket, SOL_SOCKET,
                              kBindToInterface, &kLoopback, sizeof(kLoopback));
  if (bound < 0) Kernel(SYS_close, socket);
  return bound < 0 ? bound : socket;
}

Result RunAndClaim(const Policy& policy, const Call& call) {
  const Result result = call.Run();
  const Address own(SYS_getsockname, call.Int(0));
  if (result == 0 && !own.is_path())
    Kernel(SYS_mknod, ClaimOn(policy, call.Int(0), own).c_str(), S_IFREG, 0);
  return result;
}

// A path in the shadow may be too long for an address, so it only refers to
// the socket.
Result Bind(const Policy& policy, const Call& call) {
  Address address(call.Pointer<void>(1), call.Int(2));
  if (!address.is_path()) return RunAndClaim(policy, call);
  const ShadowLock lock(policy);
  Entry entry(policy);
  Result result = entry.Find(AT_FDCWD, address.name(), false);
  if (result == 0) result = entry.PrepareToCreate();
  if (result < 0) return result == -EEXIST ? -EADDRINUSE : result;
  uint32_t number = 0;
  Kernel(SYS_getrandom, &number, sizeof(number), 0);
  const Path own(policy.scratch(), "/sockets/", number);
  result = address.SetPath(entry.in_shadow() ? own.view() : entry.actual());
  if (result == 0)
    result = call.With(1, &address.any).With(2, address.size).Run();
  return result == 0 && entry.in_shadow() ? entry.ReferTo(own.view()) : result;
}

// For a call with an address at `index`, and its size after it.
Answer Reach(const Policy& policy, const Call& call, int index) {
  if (call.arguments[index] == 0) return CheckConnection(policy, call.Int(0));
  if (const Answer refusal = CheckConnection(policy, call.Int(0)))
    return refusal;
  Address address(call.Pointer<void>(index), call.Int(index + 1));
  const Result result = Admit(policy, call.Int(0), address);
  return result < 0 ? result
                    : call.With(index, &address.any)
                          .With(index + 1, address.size)
                          .Run();
}

Answer SendMessage(const Policy& policy, const Call& call, msghdr message) {
  if (const Answer refusal = CheckConnection(policy, call.Int(0)))
    return refusal;
  if (message.msg_name == nullptr) return std::nullopt;
  Address address(message.msg_name, message.msg_namelen);
  const Result result = Admit(policy, call.Int(0), address);
  message.msg_name = &address.any;
  message.msg_namelen = address.size;
  return result < 0 ? result : call.With(1, &message).Run();
}

// It sends the first alone, which the caller must be ready for.
Answer SendMessages(const Policy& policy, const Call& call) {
  if (policy.has_network() || call.Int(2) == 0) return std::nullopt;
  mmsghdr& first = *call.Pointer<mmsghdr>(1);
  const Call single = {SYS_sendmsg,
                       {call.arguments[0], AsWord(&first), call.arguments[3]}};
  const Answer answer = SendMessage(policy, single, first.msg_hdr);
  const Result sent = answer ? *answer : single.Run();
  if (sent < 0) return sent;
  first.msg_len = sent;
  return 1;
}

}  // namespace

Answer CheckConnection(const Policy& policy, int socket) {
  if (policy.has_network()) return std::nullopt;
  Address peer(SYS_getpeername, socket);
  struct stat status;
  if (peer.size == 0 ||
      (Kernel(SYS_fstat, socket, &status) == 0 && policy.IsOutput(status)))
    return std::nullopt;
  const bool is_own =
      peer.is_internet() ? OptionOf(socket, kBindToInterface) == kLoopback
      : peer.is_path() ? policy.LetsThrough(peer.name())
                       : peer.name().empty() ||
                             ModeOf(ClaimOn(policy, socket, peer).c_str()) != 0;
  return is_own ? Answer() : Refuse(policy, peer);
}

Answer AnswerSocketCall(const Policy& policy, const Call& call) {
  switch (call.number) {
    case SYS_socket:
      return NewSocket(policy, call);
    case SYS_bind:
      return Bind(policy, call);
    case SYS_listen:
      return RunAndClaim(policy, call);
    case SYS_connect:
      return Reach(policy, call, 1);
    case SYS_sendto:
      return Reach(policy, call, 4);
    case SYS_sendmsg:
      return SendMessage(policy, call, *call.Pointer<msghdr>(1));
    case SYS_sendmmsg:
      return SendMessages(policy, call);
    default:
      return std::nullopt;
  }
}

}  // namespace faux::containment
