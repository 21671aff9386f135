// Counts words, and by its properties also reads for itself or fails.
#include <cstdlib>

#include "hadoop/Pipes.hh"
#include "hadoop/SerialUtils.hh"
#include "hadoop/StringUtils.hh"
#include "hadoop/TemplateFactory.hh"

using namespace HadoopPipes;
using namespace HadoopUtils;

struct Words : Mapper {
  Words(TaskContext&) {}
  void map(MapContext& context) {
    const JobConf* conf = context.getJobConf();
    if (conf->hasKey("fail.by")) conf->get("fail.by") == "aborting" ? std::abort() : (void)toInt("a");
    for (const std::string& word : splitString(context.getInputValue(), " ")) {
      context.emit(unquoteString(quoteString(word, "ab")), "1");
    }
  }
};

struct Sum : Reducer {
  Sum(TaskContext&) {}
  void reduce(ReduceContext& context) {
    int sum = 0;
    while (context.nextValue()) sum += toInt(context.getInputValue());
    context.emit(context.getInputKey(), toString(sum));
  }
};

struct ByLength : Partitioner {
  ByLength(TaskContext&) {}
  int partition(const std::string& key, int reducers) { return key.size() % reducers; }
};

// Its one record is the name of the split's file.
struct FileName : RecordReader {
  std::string name;
  FileName(MapContext& context) {
    StringInStream split(context.getInputSplit());
    deserializeString(name, split);
  }
  bool next(std::string&, std::string& value) {
    value.clear();
    value.swap(name);
    return !value.empty();
  }
  float getProgress() { return 1; }
};

struct Parts : TemplateFactory<Words, Sum, ByLength> {
  RecordReader* createRecordReader(MapContext& context) const {
    return context.getJobConf()->hasKey("own.reader") ? new FileName(context) : NULL;
  }
};

// Exits with 1 on success, as most Pipes programs do.
int main() { return runTask(Parts()); }
