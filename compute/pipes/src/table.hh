// A map's values by key, on their way to its combiner.
//
// Everything lies in one array, with a key beside its first value, so adding a record seldom misses the cache more than
// twice. A value that repeats the one before it, as the "1" of a count does, takes no room.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace HadoopPipes {

class Table {
 public:
  // A key's values, in the order of their arrival.
  class Values {
   public:
    // `value` must still hold what the previous call left in it.
    bool next(std::string& value) {
      if (left_ == 0) {
        if (run_ == 0) return false;
        const uint32_t* run = &table_->words_[run_];
        value.assign(text(run + kRunWords), run[kLength]);
        left_ = run[kCount], run_ = run[kNext];
      }
      left_--;
      return true;
    }

   private:
    friend class Table;
    const Table* table_ = nullptr;
    uint32_t run_ = 0, left_ = 0;
  };

  Table() { clear(); }

  size_t bytes() const { return words_.size() * sizeof(uint32_t) + slots_.size() * sizeof(Slot); }

  void add(const std::string& key, const std::string& value) {
    uint32_t hash = static_cast<uint32_t>(std::hash<std::string>()(key));
    size_t at = hash & (slots_.size() - 1);
    for (; slots_[at].key != 0; at = (at + 1) & (slots_.size() - 1)) {
      if (slots_[at].hash == hash && holds(slots_[at].key, kKeyWords, key)) return addTo(slots_[at].key, value);
    }
    uint32_t place = append(kKeyWords, key), run = appendRun(value);
    words_[place + kLastRun] = run;
    slots_[at] = Slot{hash, place};
    keys_.push_back(place);
    if (2 * keys_.size() > slots_.size()) grow();
  }

  // Sets `key` and `values` to each key's in turn and calls `visit`, then empties the table.
  template <class Visit>
  void drain(std::string& key, Values& values, Visit visit) {
    for (uint32_t place : keys_) {
      key.assign(text(&words_[place + kKeyWords]), words_[place + kLength]);
      values.table_ = this, values.run_ = place + kKeyWords + wordsFor(key.size()), values.left_ = 0;
      visit();
    }
    values = Values();
    clear();
  }

 private:
  // The words before the bytes of a key, and before those of a run of equal values. Place 0 stands for none.
  enum { kLength = 0, kLastRun = 1, kKeyWords = 2, kCount = 1, kNext = 2, kRunWords = 3 };

  struct Slot {
    uint32_t hash, key;
  };

  static const char* text(const uint32_t* words) { return reinterpret_cast<const char*>(words); }
  static uint32_t wordsFor(size_t length) { return static_cast<uint32_t>((length + 3) / 4); }

  void clear() {
    words_.assign(1, 0);
    slots_.assign(1024, Slot());
    keys_.clear();
  }

  bool holds(uint32_t place, uint32_t header, const std::string& bytes) const {
    const uint32_t* entry = &words_[place];
    return entry[kLength] == bytes.size() && std::memcmp(entry + header, bytes.data(), bytes.size()) == 0;
  }

  uint32_t append(uint32_t header, const std::string& bytes) {
    uint32_t place = static_cast<uint32_t>(words_.size());
    words_.resize(place + header + wordsFor(bytes.size()));
    words_[place + kLength] = static_cast<uint32_t>(bytes.size());
    std::memcpy(words_.data() + place + header, bytes.data(), bytes.size());
    return place;
  }

  uint32_t appendRun(const std::string& value) {
    uint32_t run = append(kRunWords, value);
    words_[run + kCount] = 1;
    return run;
  }

  void addTo(uint32_t key, const std::string& value) {
    uint32_t last = words_[key + kLastRun];
    if (words_[last + kCount] < UINT32_MAX && holds(last, kRunWords, value)) {
      words_[last + kCount]++;
    } else {
      uint32_t run = appendRun(value);
      words_[last + kNext] = words_[key + kLastRun] = run;
    }
  }

  void grow() {
    std::vector<Slot> larger(2 * slots_.size());
    for (const Slot& slot : slots_) {
      if (slot.key == 0) continue;
      size_t at = slot.hash & (larger.size() - 1);
      while (larger[at].key != 0) at = (at + 1) & (larger.size() - 1);
      larger[at] = slot;
    }
    slots_.swap(larger);
  }

  std::vector<uint32_t> words_, keys_;
  std::vector<Slot> slots_;
};

}  // namespace HadoopPipes
