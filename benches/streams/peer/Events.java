import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import org.apache.avro.Schema;
import org.apache.avro.SchemaParser;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.BinaryMessageEncoder;

/** Reads outcomes and writes concern signals, as Avro single objects of Portent's schemas. */
final class Events {
  private final Schema signalSchema;
  private final BinaryMessageDecoder<GenericRecord> decoder;
  private final BinaryMessageEncoder<GenericRecord> encoder;

  Events(Path schemas) throws IOException {
    GenericData model = new GenericData().setFastReaderEnabled(true);
    signalSchema = schema(schemas.resolve("concern_signal.avsc"));
    decoder = new BinaryMessageDecoder<>(model, schema(schemas.resolve("outcome.avsc")));
    encoder = new BinaryMessageEncoder<>(model, signalSchema);
  }

  private static Schema schema(Path file) throws IOException {
    return new SchemaParser().parse(file).mainSchema();
  }

  GenericRecord outcome(byte[] bytes, GenericRecord reused) {
    try {
      return decoder.decode(bytes, reused);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  byte[] signal(GenericRecord outcome, String stage, double cost, Baseline.Turn turn) {
    GenericRecordBuilder signal = new GenericRecordBuilder(signalSchema);
    for (String field : new String[] {"workspace", "repo", "time", "issueId"}) {
      signal.set(field, outcome.get(field));
    }
    signal
        .set("id", outcome.get("id") + "/0")
        .set("cause", outcome.get("id"))
        .set("name", "anomaly")
        .set("severity", turn.severity() == Baseline.CRITICAL ? "critical" : "warning")
        .set("reason", "cost_usd in " + stage + " is " + cost + ".")
        .set("cleared", turn.isCleared())
        .set("stage", stage)
        .set("metric", "cost_usd")
        .set("value", cost);
    try {
      ByteBuffer encoded = encoder.encode(signal.build());
      byte[] bytes = new byte[encoded.remaining()];
      encoded.get(bytes);
      return bytes;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
