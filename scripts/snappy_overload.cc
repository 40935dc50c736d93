// The prebuilt RocksDB calls this overload, which Snappy added after the version in the rocksdb crate.
#include <cstddef>

namespace snappy {
class Source;
class Sink;
struct CompressionOptions {
  int level = 1;
};
std::size_t Compress(Source* reader, Sink* writer, CompressionOptions options);
std::size_t Compress(Source* reader, Sink* writer) { return Compress(reader, writer, {}); }
}  // namespace snappy
