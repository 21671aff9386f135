// The API of a Pipes program: a mapper and a reducer in C++, run by `sengi pipes`.
//
// Source-compatible with Hadoop's header of the same name. Link with -lhadooppipes -lhadooputils.
#ifndef SENGI_HADOOP_PIPES_HH
#define SENGI_HADOOP_PIPES_HH

#include <stdint.h>

#include <string>

namespace HadoopPipes {

// The job's properties. Getting one that is not set throws HadoopUtils::Error.
class JobConf {
 public:
  virtual bool hasKey(const std::string& key) const = 0;
  virtual const std::string& get(const std::string& key) const = 0;
  virtual int getInt(const std::string& key) const = 0;
  virtual float getFloat(const std::string& key) const = 0;
  virtual bool getBoolean(const std::string& key) const = 0;
  virtual ~JobConf() {}
};

class TaskContext {
 public:
  class Counter {
   public:
    Counter(int id) : id_(id) {}
    int getId() const { return id_; }

   private:
    int id_;
  };

  virtual const JobConf* getJobConf() = 0;
  virtual const std::string& getInputKey() = 0;
  virtual const std::string& getInputValue() = 0;
  virtual void emit(const std::string& key, const std::string& value) = 0;
  // Shows that the task is alive, which holds its timeout off.
  virtual void progress() = 0;
  virtual void setStatus(const std::string& status) = 0;
  // Each call returns a new handle, which the caller may delete.
  virtual Counter* getCounter(const std::string& group, const std::string& name) = 0;
  virtual void incrementCounter(const Counter* counter, uint64_t amount) = 0;
  virtual ~TaskContext() {}
};

class MapContext : public TaskContext {
 public:
  // The file's URI as a length-prefixed string, then start and length as big-endian 64-bit integers.
  virtual const std::string& getInputSplit() = 0;
  virtual const std::string& getInputKeyClass() = 0;
  virtual const std::string& getInputValueClass() = 0;
};

class ReduceContext : public TaskContext {
 public:
  // Moves to the key's next value, if it has one.
  virtual bool nextValue() = 0;
};

class Closable {
 public:
  // Called once, after the last record.
  virtual void close() {}
  virtual ~Closable() {}
};

class Mapper : public Closable {
 public:
  virtual void map(MapContext& context) = 0;
};

// A reducer, or a combiner.
class Reducer : public Closable {
 public:
  virtual void reduce(ReduceContext& context) = 0;
};

class Partitioner {
 public:
  virtual int partition(const std::string& key, int reducers) = 0;
  virtual ~Partitioner() {}
};

// Reads the split when mapreduce.pipes.isjavarecordreader is not true.
class RecordReader : public Closable {
 public:
  virtual bool next(std::string& key, std::string& value) = 0;
  // From 0 to 1.
  virtual float getProgress() = 0;
};

// Takes the reducer's output when mapreduce.pipes.isjavarecordwriter is not true.
class RecordWriter : public Closable {
 public:
  virtual void emit(const std::string& key, const std::string& value) = 0;
};

// Makes a task's parts with `new`. The optional ones may be null.
class Factory {
 public:
  virtual Mapper* createMapper(MapContext& context) const = 0;
  virtual Reducer* createReducer(ReduceContext& context) const = 0;
  virtual Reducer* createCombiner(MapContext&) const { return 0; }
  virtual Partitioner* createPartitioner(MapContext&) const { return 0; }
  virtual RecordReader* createRecordReader(MapContext&) const { return 0; }
  virtual RecordWriter* createRecordWriter(ReduceContext&) const { return 0; }
  virtual ~Factory() {}
};

// Runs the one task that this process was started for. On failure it prints why and returns false.
bool runTask(const Factory& factory);

}  // namespace HadoopPipes

#endif
