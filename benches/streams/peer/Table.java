import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** A RocksDB store with caching and a changelog. The parts of a key are joined by tabs. */
record Table<R>(String name, Serde<R> rows) {
  static final Table<FailureRate> FAILURE_RATES =
      packed("failure-rates", FailureRate::write, FailureRate::read);
  static final Table<String> FOOTPRINTS = new Table<>("footprints", Serdes.String());
  static final Table<Experience> EXPERIENCE =
      packed("experience", Experience::write, Experience::read);
  static final Table<Baseline> BASELINES = packed("baselines", Baseline::write, Baseline::read);
  static final List<Table<?>> ALL = List.of(FAILURE_RATES, FOOTPRINTS, EXPERIENCE, BASELINES);

  private static final int LARGEST_ROW = 128;

  private static <R> Table<R> packed(
      String name, BiConsumer<R, ByteBuffer> write, Function<ByteBuffer, R> read) {
    return new Table<>(
        name,
        Serdes.serdeFrom(
            (topic, row) -> {
              if (row == null) {
                return null;
              }
              ByteBuffer bytes = ByteBuffer.allocate(LARGEST_ROW);
              write.accept(row, bytes);
              return Arrays.copyOf(bytes.array(), bytes.position());
            },
            (topic, bytes) -> bytes == null ? null : read.apply(ByteBuffer.wrap(bytes))));
  }

  StoreBuilder<KeyValueStore<String, R>> builder() {
    return Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.String(), rows)
        .withCachingEnabled();
  }
}
