// Conversions between text and values. Text that does not convert throws HadoopUtils::Error.
#ifndef SENGI_HADOOP_STRING_UTILS_HH
#define SENGI_HADOOP_STRING_UTILS_HH

#include <stdint.h>

#include <string>
#include <vector>

namespace HadoopUtils {

std::string toString(int32_t number);
int32_t toInt(const std::string& text);
float toFloat(const std::string& text);
// Takes exactly "true" or "false".
bool toBool(const std::string& text);

// Milliseconds since 1970.
uint64_t getCurrentMillis();

// Cuts at each character of `separators`. Empty words are kept, except for a last one.
std::vector<std::string> splitString(const std::string& text, const char* separators);

// Escapes backslashes, unprintable bytes and each character of `delimiters`.
std::string quoteString(const std::string& text, const char* delimiters);
std::string unquoteString(const std::string& text);

}  // namespace HadoopUtils

#endif
