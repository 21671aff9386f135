// Hadoop's binary encodings, which a program with its own RecordReader needs in order to read its split.
#ifndef SENGI_HADOOP_SERIAL_UTILS_HH
#define SENGI_HADOOP_SERIAL_UTILS_HH

#include <stdint.h>
#include <stdio.h>

#include <string>

#define HADOOP_ASSERT(condition, message)                                        \
  {                                                                              \
    if (!(condition)) throw HadoopUtils::Error((message), __FILE__, __LINE__, __func__); \
  }

namespace HadoopUtils {

class Error {
 public:
  Error(const std::string& message);
  Error(const std::string& message, const std::string& file, int line, const std::string& function);
  const std::string& getMessage() const { return message_; }

 private:
  std::string message_;
};

class InStream {
 public:
  // Reads exactly `length` bytes, or throws.
  virtual void read(void* bytes, size_t length) = 0;
  virtual ~InStream() {}
};

class OutStream {
 public:
  virtual void write(const void* bytes, size_t length) = 0;
  virtual void flush() = 0;
  virtual ~OutStream() {}
};

// Reads from a string, which must outlive the stream.
class StringInStream : public InStream {
 public:
  StringInStream(const std::string& text) : text_(text), position_(0) {}
  void read(void* bytes, size_t length);

 private:
  const std::string& text_;
  size_t position_;
};

// Integers take one to nine bytes, floats four, and a string is its length and bytes.
void serializeInt(int32_t number, OutStream& stream);
void serializeLong(int64_t number, OutStream& stream);
void serializeFloat(float number, OutStream& stream);
void serializeString(const std::string& text, OutStream& stream);
int32_t deserializeInt(InStream& stream);
int64_t deserializeLong(InStream& stream);
float deserializeFloat(InStream& stream);
void deserializeString(std::string& text, InStream& stream);

}  // namespace HadoopUtils

#endif
