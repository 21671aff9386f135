// Reads KEY=VALUE lines, and joins each key's values with commas in both its combiner and its reducer.
#include "hadoop/Pipes.hh"
#include "hadoop/TemplateFactory.hh"

using namespace HadoopPipes;

struct Cut : Mapper {
  Cut(TaskContext&) {}
  void map(MapContext& context) {
    const std::string& line = context.getInputValue();
    context.emit(line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
  }
};

struct Join : Reducer {
  Join(TaskContext&) {}
  void reduce(ReduceContext& context) {
    std::string joined;
    while (context.nextValue()) joined += "," + context.getInputValue();
    context.emit(context.getInputKey(), joined.substr(1));
  }
};

int main() { return !runTask(TemplateFactory<Cut, Join, void, Join>()); }
