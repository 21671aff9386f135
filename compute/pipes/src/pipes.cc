// libhadooppipes: runs one map or one reduce of a user's Factory, as the task on the other end directs.
#include <cstdio>
#include <ctime>
#include <exception>
#include <map>
#include <memory>

#include "connection.hh"
#include "hadoop/Pipes.hh"
#include "table.hh"

namespace HadoopPipes {
namespace {

using HadoopUtils::Error;
using std::string;

// A combiner runs once its table holds about this much.
const size_t kCombineBytes = 32 << 20;

class Properties : public JobConf {
 public:
  std::map<string, string> values;

  bool hasKey(const string& key) const override { return values.count(key) != 0; }
  const string& get(const string& key) const override {
    if (!hasKey(key)) throw Error("the property " + key + " is not set; pass -D " + key + "=VALUE");
    return values.at(key);
  }
  int getInt(const string& key) const override { return HadoopUtils::toInt(get(key)); }
  float getFloat(const string& key) const override { return HadoopUtils::toFloat(get(key)); }
  bool getBoolean(const string& key) const override { return HadoopUtils::toBool(get(key)); }
};

// What all of a task's contexts share: the connection, the properties, and reports, which go out once a second.
class Session {
 public:
  Connection connection;
  Properties properties;
  float fraction = 0;

  void setStatus(const string& status) {
    status_ = status;
    reportIfDue();
  }

  int counterId(const string& group, const string& name) {
    auto entry = counterIds_.emplace(std::make_pair(group, name), static_cast<int>(unreported_.size()));
    if (entry.second) {
      connection.send(REGISTER_COUNTER, int64_t(entry.first->second), group, name);
      unreported_.push_back(0);
    }
    return entry.first->second;
  }

  void count(int id, uint64_t amount) {
    unreported_.at(id) += amount;
    reportIfDue();
  }

  void reportIfDue() {
    if (std::time(nullptr) != reportedAt_) report();
  }

  void report() {
    reportedAt_ = std::time(nullptr);
    if (!status_.empty()) connection.send(STATUS, status_);
    for (size_t id = 0; id < unreported_.size(); id++) {
      connection.send(INCREMENT_COUNTER, int64_t(id), int64_t(unreported_[id]));
      unreported_[id] = 0;
    }
    connection.send(PROGRESS, fraction);
    connection.flush();
  }

 private:
  string status_;
  std::map<std::pair<string, string>, int> counterIds_;
  std::vector<uint64_t> unreported_;
  std::time_t reportedAt_ = 0;
};

template <class Interface>
class Context : public Interface {
 public:
  explicit Context(Session& session) : session_(session) {}

  const JobConf* getJobConf() override { return &session_.properties; }
  const string& getInputKey() override { return key_; }
  const string& getInputValue() override { return value_; }
  void progress() override { session_.reportIfDue(); }
  void setStatus(const string& status) override { session_.setStatus(status); }
  TaskContext::Counter* getCounter(const string& group, const string& name) override {
    return new TaskContext::Counter(session_.counterId(group, name));
  }
  void incrementCounter(const TaskContext::Counter* counter, uint64_t amount) override {
    session_.count(counter->getId(), amount);
  }

 protected:
  Session& session_;
  string key_, value_;
};

void expect(int code, Code wanted) {
  if (code == ABORT) throw Error("the task was aborted");
  if (code != wanted) throw Error("the task sent message " + std::to_string(code) + " out of turn");
}

// Sends a map's records up, by way of its combiner and partitioner if it has them.
class MapOutput : public Context<ReduceContext> {
 public:
  using Context::Context;
  std::unique_ptr<Reducer> combiner;
  std::unique_ptr<Partitioner> partitioner;
  int reducers = 0;

  void collect(const string& key, const string& value) {
    if (!combiner) return emit(key, value);
    table_.add(key, value);
    if (table_.bytes() >= kCombineBytes) combine();
  }

  void close() {
    combine();
    if (combiner) combiner->close();
  }

  void emit(const string& key, const string& value) override {
    if (!partitioner) return session_.connection.send(OUTPUT, key, value);
    session_.connection.send(PARTITIONED_OUTPUT, int64_t(partitioner->partition(key, reducers)), key, value);
  }

  bool nextValue() override { return values_.next(value_); }

 private:
  void combine() {
    table_.drain(key_, values_, [this] { combiner->reduce(*this); });
  }

  Table table_;
  Table::Values values_;
};

class MapTask : public Context<MapContext> {
 public:
  explicit MapTask(Session& session) : Context(session), output_(session) {}

  void run(const Factory& factory) {
    Connection& connection = session_.connection;
    connection.readString(split_);
    output_.reducers = connection.readInt();
    bool piped = connection.readInt() != 0;
    if (piped) {
      expect(connection.readInt(), SET_INPUT_TYPES);
      connection.readString(keyClass_);
      connection.readString(valueClass_);
    }
    reader_.reset(factory.createRecordReader(*this));
    if (piped && reader_) throw Error("the program has a RecordReader; leave out -D mapreduce.pipes.isjavarecordreader=true");
    if (!piped && !reader_) throw Error("the program has no RecordReader; pass -D mapreduce.pipes.isjavarecordreader=true");
    if (output_.reducers > 0) {
      output_.combiner.reset(factory.createCombiner(*this));
      output_.partitioner.reset(factory.createPartitioner(*this));
    }
    std::unique_ptr<Mapper> mapper(factory.createMapper(*this));
    while (nextRecord()) mapper->map(*this);
    if (reader_) reader_->close();
    mapper->close();
    output_.close();
  }

  const string& getInputSplit() override { return split_; }
  const string& getInputKeyClass() override { return keyClass_; }
  const string& getInputValueClass() override { return valueClass_; }
  void emit(const string& key, const string& value) override { output_.collect(key, value); }

 private:
  bool nextRecord() {
    session_.reportIfDue();
    if (reader_) {
      if (!reader_->next(key_, value_)) return false;
      session_.fraction = reader_->getProgress();
      return true;
    }
    int code = session_.connection.readInt();
    if (code == CLOSE) return false;
    expect(code, MAP_ITEM);
    session_.connection.readString(key_);
    session_.connection.readString(value_);
    return true;
  }

  string split_, keyClass_, valueClass_;
  std::unique_ptr<RecordReader> reader_;
  MapOutput output_;
};

class ReduceTask : public Context<ReduceContext> {
 public:
  using Context::Context;

  void run(const Factory& factory) {
    Connection& connection = session_.connection;
    connection.readInt();  // The partition, which programs read from the properties.
    bool piped = connection.readInt() != 0;
    writer_.reset(factory.createRecordWriter(*this));
    if (piped && writer_) throw Error("the program has a RecordWriter; leave out -D mapreduce.pipes.isjavarecordwriter=true");
    if (!piped && !writer_) throw Error("the program has no RecordWriter; pass -D mapreduce.pipes.isjavarecordwriter=true");
    std::unique_ptr<Reducer> reducer(factory.createReducer(*this));
    for (nextCode_ = connection.readInt(); nextCode_ != CLOSE;) {
      expect(nextCode_, REDUCE_KEY);
      connection.readString(key_);
      nextCode_ = connection.readInt();
      reducer->reduce(*this);
      while (nextValue()) continue;
    }
    reducer->close();
    if (writer_) writer_->close();
  }

  bool nextValue() override {
    if (nextCode_ != REDUCE_VALUE) return false;
    session_.reportIfDue();
    session_.connection.readString(value_);
    nextCode_ = session_.connection.readInt();
    return true;
  }

  void emit(const string& key, const string& value) override {
    if (writer_) return writer_->emit(key, value);
    session_.connection.send(OUTPUT, key, value);
  }

 private:
  int nextCode_ = CLOSE;
  std::unique_ptr<RecordWriter> writer_;
};

void run(const Factory& factory) {
  Session session;
  Connection& connection = session.connection;
  expect(connection.readInt(), START);
  if (connection.readInt() != 0) throw Error("the task speaks another version of the Pipes protocol");
  expect(connection.readInt(), SET_JOB_CONF);
  string name;
  for (int strings = connection.readInt(); strings > 0; strings -= 2) {
    connection.readString(name);
    connection.readString(session.properties.values[name]);
  }
  int code = connection.readInt();
  if (code == RUN_MAP) {
    MapTask(session).run(factory);
  } else {
    expect(code, RUN_REDUCE);
    ReduceTask(session).run(factory);
  }
  session.report();
  connection.send(DONE);
  connection.flush();
}

}  // namespace

bool runTask(const Factory& factory) {
  try {
    run(factory);
    return true;
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.getMessage().c_str());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "uncaught exception: %s\n", error.what());
  }
  return false;
}

}  // namespace HadoopPipes
