// The digest of the Pipes handshake, written out so that programs need not link OpenSSL.
#pragma once

#include <cstdint>
#include <string>

namespace HadoopPipes {
namespace digest {

inline uint32_t rotate(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

inline void sha1Block(const unsigned char* block, uint32_t state[5]) {
  uint32_t words[80] = {};
  for (int i = 0; i < 64; i++) words[i / 4] = words[i / 4] << 8 | block[i];
  for (int i = 16; i < 80; i++) words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
  uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
  for (int i = 0; i < 80; i++) {
    uint32_t mix = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                   : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                   : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                            : (b ^ c ^ d) + 0xca62c1d6;
    uint32_t next = rotate(a, 5) + mix + e + words[i];
    e = d, d = c, c = rotate(b, 30), b = a, a = next;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

inline std::string sha1(std::string message) {
  uint64_t bits = uint64_t(message.size()) * 8;
  message += '\x80';
  message.append((120 - message.size() % 64) % 64, '\0');
  for (int shift = 56; shift >= 0; shift -= 8) message += static_cast<char>(bits >> shift);
  uint32_t state[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  for (size_t at = 0; at < message.size(); at += 64) {
    sha1Block(reinterpret_cast<const unsigned char*>(&message[at]), state);
  }
  std::string hash;
  for (int i = 0; i < 20; i++) hash += static_cast<char>(state[i / 4] >> (24 - i % 4 * 8));
  return hash;
}

inline std::string hmacSha1(const std::string& secret, const std::string& message) {
  std::string inner = secret.size() > 64 ? sha1(secret) : secret;
  inner.resize(64);
  std::string outer = inner;
  for (int i = 0; i < 64; i++) inner[i] ^= 0x36, outer[i] ^= 0x5c;
  return sha1(outer + sha1(inner + message));
}

inline std::string base64(const std::string& bytes) {
  const char* alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t bit = 0; bit < bytes.size() * 8; bit += 6) {
    // A string's terminating zero pads the last group.
    unsigned pair = uint8_t(bytes[bit / 8]) << 8 | uint8_t(bytes[bit / 8 + 1]);
    text += alphabet[pair >> (10 - bit % 8) & 63];
  }
  text.append((4 - text.size() % 4) % 4, '=');
  return text;
}

inline std::string of(const std::string& secret, const std::string& message) {
  return base64(hmacSha1(secret, message));
}

}  // namespace digest
}  // namespace HadoopPipes
