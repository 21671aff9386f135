// A Factory made from class names. Each class has a constructor that takes the task's context.
#ifndef SENGI_HADOOP_TEMPLATE_FACTORY_HH
#define SENGI_HADOOP_TEMPLATE_FACTORY_HH

#include "Pipes.hh"

namespace HadoopPipes {

namespace detail {

template <class Interface, class Part>
struct Maker {
  template <class Context>
  static Interface* make(Context& context) {
    return new Part(context);
  }
};

template <class Interface>
struct Maker<Interface, void> {
  static Interface* make(TaskContext&) { return 0; }
};

}  // namespace detail

// `void` leaves a part out.
template <class MapperType, class ReducerType, class PartitionerType = void, class CombinerType = void,
          class ReaderType = void, class WriterType = void>
class TemplateFactory : public Factory {
 public:
  Mapper* createMapper(MapContext& context) const { return detail::Maker<Mapper, MapperType>::make(context); }
  Reducer* createReducer(ReduceContext& context) const { return detail::Maker<Reducer, ReducerType>::make(context); }
  Reducer* createCombiner(MapContext& context) const { return detail::Maker<Reducer, CombinerType>::make(context); }
  Partitioner* createPartitioner(MapContext& context) const {
    return detail::Maker<Partitioner, PartitionerType>::make(context);
  }
  RecordReader* createRecordReader(MapContext& context) const {
    return detail::Maker<RecordReader, ReaderType>::make(context);
  }
  RecordWriter* createRecordWriter(ReduceContext& context) const {
    return detail::Maker<RecordWriter, WriterType>::make(context);
  }
};

}  // namespace HadoopPipes

#endif
