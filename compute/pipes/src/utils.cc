// libhadooputils: the functions of StringUtils.hh and SerialUtils.hh.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "hadoop/SerialUtils.hh"
#include "hadoop/StringUtils.hh"

namespace HadoopUtils {

using std::string;

namespace {

// Bytes with an escape of their own, and the letters that stand for them.
const string kEscaped = "\\\t\n ";
const string kLetters = "\\tns";

void writeBigEndian(uint64_t number, int width, OutStream& stream) {
  unsigned char bytes[8];
  for (int i = 0; i < width; i++) bytes[i] = static_cast<unsigned char>(number >> (8 * (width - 1 - i)));
  stream.write(bytes, width);
}

uint64_t readBigEndian(int width, InStream& stream) {
  unsigned char bytes[8];
  stream.read(bytes, width);
  uint64_t number = 0;
  for (int i = 0; i < width; i++) number = number << 8 | bytes[i];
  return number;
}

bool readWhole(const string& text, const char* end) {
  return end != text.c_str() && end == text.c_str() + text.size();
}

}  // namespace

Error::Error(const string& message) : message_(message) {}

Error::Error(const string& message, const string& file, int line, const string& function)
    : message_(message + " at " + file + ":" + std::to_string(line) + " in " + function) {}

string toString(int32_t number) { return std::to_string(number); }

int32_t toInt(const string& text) {
  char* end;
  long long number = std::strtoll(text.c_str(), &end, 10);
  if (!readWhole(text, end) || number < INT32_MIN || number > INT32_MAX) {
    throw Error("\"" + text + "\" is not a 32-bit integer");
  }
  return static_cast<int32_t>(number);
}

float toFloat(const string& text) {
  char* end;
  float number = std::strtof(text.c_str(), &end);
  if (!readWhole(text, end)) throw Error("\"" + text + "\" is not a number");
  return number;
}

bool toBool(const string& text) {
  if (text != "true" && text != "false") throw Error("\"" + text + "\" is neither true nor false");
  return text == "true";
}

uint64_t getCurrentMillis() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

std::vector<string> splitString(const string& text, const char* separators) {
  bool separates[256] = {};
  while (*separators) separates[static_cast<unsigned char>(*separators++)] = true;
  auto isSeparator = [&](unsigned char byte) { return separates[byte]; };
  std::vector<string> words;
  words.reserve(std::count_if(text.begin(), text.end(), isSeparator) + 1);
  for (size_t start = 0; start < text.size();) {
    size_t end = std::find_if(text.begin() + start, text.end(), isSeparator) - text.begin();
    words.emplace_back(text, start, end - start);
    start = end + 1;
  }
  return words;
}

string quoteString(const string& text, const char* delimiters) {
  string quoted;
  for (unsigned char byte : text) {
    if (byte >= ' ' && byte <= '~' && byte != '\\' && !std::strchr(delimiters, byte)) {
      quoted += byte;
    } else if (kEscaped.find(byte) != string::npos) {
      quoted += {'\\', kLetters[kEscaped.find(byte)]};
    } else {
      quoted += {'\\', "0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
  }
  return quoted;
}

string unquoteString(const string& text) {
  string plain;
  for (size_t at = 0; at < text.size(); at++) {
    if (text[at] != '\\') {
      plain += text[at];
    } else if (kLetters.find(text[++at]) != string::npos) {
      plain += kEscaped[kLetters.find(text[at])];
    } else {
      string digits = text.substr(at++, 2);
      char* end;
      plain += static_cast<char>(std::strtol(digits.c_str(), &end, 16));
      if (digits.size() != 2 || !readWhole(digits, end)) throw Error("\"" + text + "\" has a broken escape");
    }
  }
  return plain;
}

void StringInStream::read(void* bytes, size_t length) {
  if (length > text_.size() - position_) throw Error("read past the end of a string");
  position_ += text_.copy(static_cast<char*>(bytes), length, position_);
}

void serializeLong(int64_t number, OutStream& stream) {
  if (number >= -112 && number <= 127) return writeBigEndian(number, 1, stream);
  uint64_t magnitude = number < 0 ? ~number : number;
  int width = 8 - __builtin_clzll(magnitude) / 8;
  writeBigEndian((number < 0 ? -120 : -112) - width, 1, stream);
  writeBigEndian(magnitude, width, stream);
}

int64_t deserializeLong(InStream& stream) {
  int8_t first;
  stream.read(&first, 1);
  if (first >= -112) return first;
  return first < -120 ? ~readBigEndian(-120 - first, stream) : readBigEndian(-112 - first, stream);
}

void serializeInt(int32_t number, OutStream& stream) { serializeLong(number, stream); }

int32_t deserializeInt(InStream& stream) { return static_cast<int32_t>(deserializeLong(stream)); }

void serializeFloat(float number, OutStream& stream) {
  uint32_t bits;
  std::memcpy(&bits, &number, sizeof bits);
  writeBigEndian(bits, sizeof bits, stream);
}

float deserializeFloat(InStream& stream) {
  uint32_t bits = static_cast<uint32_t>(readBigEndian(4, stream));
  float number;
  std::memcpy(&number, &bits, sizeof bits);
  return number;
}

void serializeString(const string& text, OutStream& stream) {
  serializeLong(text.size(), stream);
  stream.write(text.data(), text.size());
}

void deserializeString(string& text, InStream& stream) {
  int32_t length = deserializeInt(stream);
  if (length < 0) throw Error("a string has a negative length");
  text.resize(length);
  stream.read(&text[0], length);
}

}  // namespace HadoopUtils
