// The program's buffered, authenticated connection to the task that started it.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "digest.hh"
#include "hadoop/SerialUtils.hh"
#include "hadoop/StringUtils.hh"

namespace HadoopPipes {

enum Code {
  START, SET_JOB_CONF, SET_INPUT_TYPES, RUN_MAP, MAP_ITEM, RUN_REDUCE, REDUCE_KEY, REDUCE_VALUE, CLOSE, ABORT,
  AUTHENTICATION_REQUEST,
  OUTPUT = 50, PARTITIONED_OUTPUT, STATUS, PROGRESS, DONE, REGISTER_COUNTER, INCREMENT_COUNTER,
  AUTHENTICATION_RESPONSE,
};

class Connection final : public HadoopUtils::InStream, public HadoopUtils::OutStream {
 public:
  Connection() : incoming_(kBufferBytes) {
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_port = htons(HadoopUtils::toInt(variable("mapreduce.pipes.command.port")));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (socket_ < 0 || connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) fail("reach");
    int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    authenticate();
  }

  ~Connection() { close(socket_); }

  template <class... Fields>
  void send(Code code, const Fields&... fields) {
    put(int64_t(code));
    int inOrder[] = {0, (put(fields), 0)...};
    (void)inOrder;
    if (outgoing_.size() >= kBufferBytes) flush();
  }

  int32_t readInt() { return HadoopUtils::deserializeInt(*this); }
  void readString(std::string& text) { HadoopUtils::deserializeString(text, *this); }

  void read(void* bytes, size_t length) override {
    for (char* to = static_cast<char*>(bytes); length > 0;) {
      if (start_ == end_) refill();
      size_t step = std::min(length, end_ - start_);
      std::memcpy(to, &incoming_[start_], step);
      start_ += step, to += step, length -= step;
    }
  }

  void write(const void* bytes, size_t length) override { outgoing_.append(static_cast<const char*>(bytes), length); }

  void flush() override {
    for (size_t sent = 0; sent < outgoing_.size();) {
      ssize_t step = ::send(socket_, &outgoing_[sent], outgoing_.size() - sent, MSG_NOSIGNAL);
      if (step < 0 && errno != EINTR) fail("write to");
      sent += std::max<ssize_t>(step, 0);
    }
    outgoing_.clear();
  }

 private:
  static const size_t kBufferBytes = 128 << 10;

  static std::string variable(const std::string& name) {
    const char* value = std::getenv(name.c_str());
    if (!value) throw HadoopUtils::Error(name + " is not set; start this program with `sengi pipes -program`");
    return value;
  }

  [[noreturn]] static void fail(const std::string& verb) {
    throw HadoopUtils::Error("cannot " + verb + " the task: " + std::strerror(errno));
  }

  void put(int64_t number) { HadoopUtils::serializeLong(number, *this); }
  void put(float number) { HadoopUtils::serializeFloat(number, *this); }
  void put(const std::string& text) { HadoopUtils::serializeString(text, *this); }

  void refill() {
    ssize_t length;
    while ((length = recv(socket_, incoming_.data(), incoming_.size(), 0)) < 0) {
      if (errno != EINTR) fail("read from");
    }
    if (length == 0) throw HadoopUtils::Error("the task closed the connection");
    start_ = 0, end_ = length;
  }

  void authenticate() {
    std::ifstream file(variable("hadoop.pipes.shared.secret.location"), std::ios::binary);
    std::string secret(std::istreambuf_iterator<char>(file), {}), proof, challenge;
    if (readInt() != AUTHENTICATION_REQUEST) throw HadoopUtils::Error("the task did not authenticate itself");
    readString(proof);
    readString(challenge);
    if (proof != digest::of(secret, challenge)) throw HadoopUtils::Error("the task does not know the shared secret");
    send(AUTHENTICATION_RESPONSE, digest::of(secret, proof));
    flush();
  }

  int socket_;
  std::vector<char> incoming_;
  size_t start_ = 0, end_ = 0;
  std::string outgoing_;
};

}  // namespace HadoopPipes
