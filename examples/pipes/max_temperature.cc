// Each year's highest temperature, from lines of `station,YYYY-MM-DD,tenths of a degree`.
#include <algorithm>
#include <climits>
#include <cstdio>
#include <memory>

#include "hadoop/Pipes.hh"
#include "hadoop/StringUtils.hh"
#include "hadoop/TemplateFactory.hh"

class ReadingMapper : public HadoopPipes::Mapper {
 public:
  explicit ReadingMapper(HadoopPipes::TaskContext& context)
      : skipped_(context.getCounter("Weather", "Skipped lines")) {}

  void map(HadoopPipes::MapContext& context) override {
    int year, temperature;
    if (std::sscanf(context.getInputValue().c_str(), "%*[^,],%d-%*d-%*d,%d", &year, &temperature) == 2) {
      context.emit(HadoopUtils::toString(year), HadoopUtils::toString(temperature));
    } else {
      context.incrementCounter(skipped_.get(), 1);
    }
  }

 private:
  std::unique_ptr<HadoopPipes::TaskContext::Counter> skipped_;
};

class MaxReducer : public HadoopPipes::Reducer {
 public:
  explicit MaxReducer(HadoopPipes::TaskContext&) {}

  void reduce(HadoopPipes::ReduceContext& context) override {
    int highest = INT_MIN;
    while (context.nextValue()) highest = std::max(highest, HadoopUtils::toInt(context.getInputValue()));
    context.emit(context.getInputKey(), HadoopUtils::toString(highest));
  }
};

int main() {
  // No partitioner of its own, and the reducer as combiner.
  return HadoopPipes::runTask(HadoopPipes::TemplateFactory<ReadingMapper, MaxReducer, void, MaxReducer>()) ? 0 : 1;
}
