// Word count through Pipes, with a combiner.

#include "hadoop/Pipes.hh"
#include "hadoop/StringUtils.hh"
#include "hadoop/TemplateFactory.hh"

struct Split : HadoopPipes::Mapper {
    explicit Split(HadoopPipes::TaskContext&) {}

    void map(HadoopPipes::MapContext& context) override {
        for (const std::string& word : HadoopUtils::splitString(context.getInputValue(), " ")) {
            context.emit(word, "1");
        }
    }
};

struct Add : HadoopPipes::Reducer {
    explicit Add(HadoopPipes::TaskContext&) {}

    void reduce(HadoopPipes::ReduceContext& context) override {
        int total = 0;
        while (context.nextValue()) {
            total += HadoopUtils::toInt(context.getInputValue());
        }
        context.emit(context.getInputKey(), HadoopUtils::toString(total));
    }
};

int main() { return HadoopPipes::runTask(HadoopPipes::TemplateFactory<Split, Add, void, Add>()) ? 0 : 1; }
