import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/**
 * The Kafka Streams application that Portent is measured against. For each workspace named on a
 * line of its input, it prints that workspace's rows and then an empty line.
 */
final class Peer {
  /** The budget of Portent's row cache. Kafka Streams' own default is 10 MiB. */
  private static final long CACHE_BYTES = 32L << 20;

  private Peer() {}

  /** Takes the brokers, the topics' prefix, a state directory and the directory of the schemas. */
  public static void main(String[] arguments) throws IOException {
    String prefix = arguments[1];
    Events events = new Events(Path.of(arguments[3]));
    Topology topology =
        new Topology()
            .addSource(
                "outcomes",
                Serdes.ByteArray().deserializer(),
                Serdes.ByteArray().deserializer(),
                prefix + ".outcomes")
            .addProcessor("projections", () -> new Projections(events), "outcomes")
            .addSink(
                "signals",
                prefix + ".concern-signals",
                Serdes.String().serializer(),
                Serdes.ByteArray().serializer(),
                "projections");
    Table.ALL.forEach(table -> topology.addStateStore(table.builder(), "projections"));

    try (KafkaStreams streams =
        new KafkaStreams(topology, properties(arguments[0], prefix, arguments[2]))) {
      streams.setUncaughtExceptionHandler(
          error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
          });
      streams.start();
      var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      input.lines().forEach(workspace -> System.out.println(Report.of(streams, workspace)));
    }
  }

  private static Properties properties(String brokers, String prefix, String stateDirectory) {
    Properties properties = new Properties();
    properties.put(StreamsConfig.APPLICATION_ID_CONFIG, prefix + ".streams");
    properties.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, brokers);
    properties.put(StreamsConfig.STATE_DIR_CONFIG, stateDirectory);
    properties.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    properties.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, CACHE_BYTES);
    // Without these two, a restart after kill -9 waits out the session and then rebuilds each
    // store.
    properties.put(ConsumerConfig.GROUP_INSTANCE_ID_CONFIG, "one");
    properties.put(StreamsConfig.TRANSACTIONAL_STATE_STORES_CONFIG, true);
    properties.put(ProducerConfig.COMPRESSION_TYPE_CONFIG, "lz4");
    properties.put(ProducerConfig.BATCH_SIZE_CONFIG, 256 << 10);
    // So that other settings can be tried, as -D options in JAVA_TOOL_OPTIONS.
    System.getProperties()
        .forEach(
            (key, value) -> {
              if (StreamsConfig.configDef().names().contains(key)) {
                properties.put(key, value);
              }
            });
    return properties;
  }
}
