import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.state.QueryableStoreTypes;

/** A workspace's rows as text. Each line has a table, a key, an equals sign and numbers. */
final class Report {
  private final StringBuilder text = new StringBuilder();

  private Report() {}

  static String of(KafkaStreams streams, String workspace) {
    Map<String, Experience> experience = rows(streams, Table.EXPERIENCE, workspace);
    long now = experience.values().stream().mapToLong(Experience::lastTime).max().orElse(0);
    Report report = new Report();
    report.add("specialization", experience, row -> List.of(row.results(), row.composite(now)));
    report.add(
        "failure-rates",
        rows(streams, Table.FAILURE_RATES, workspace),
        row -> List.of(row.successes(), row.failures(), row.issues()));
    report.add(
        "baselines",
        rows(streams, Table.BASELINES, workspace),
        row -> List.of(row.count(), row.limit(0)));
    return report.text.toString();
  }

  private <R> void add(String table, Map<String, R> rows, Function<R, List<Number>> numbers) {
    rows.forEach((key, row) -> text.append(table + "\t" + key + "=" + numbers.apply(row) + "\n"));
  }

  private static <R> Map<String, R> rows(KafkaStreams streams, Table<R> table, String workspace) {
    var type = QueryableStoreTypes.<String, R>keyValueStore();
    var store = streams.store(StoreQueryParameters.fromNameAndType(table.name(), type));
    String prefix = workspace + "\t";
    Map<String, R> rows = new HashMap<>();
    try (var found = store.prefixScan(prefix, new StringSerializer())) {
      found.forEachRemaining(row -> rows.put(row.key.substring(prefix.length()), row.value));
    }
    return rows;
  }
}
