import static java.util.stream.Collectors.toMap;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericRecord;

/** Checks the example's codec both ways against a file of vectors, and prints how many it has. */
final class CheckVectors {
  public static void main(String[] arguments) throws IOException {
    var mapper = new ObjectMapper();
    var lines = Files.readAllLines(Path.of(arguments[0]));
    for (String line : lines) {
      check(mapper.readTree(line));
    }
    System.out.println(lines.size());
  }

  private static void check(JsonNode vector) throws IOException {
    String name = vector.get("name").textValue();
    String hex = vector.get("hex").textValue();
    var codec = new Codec(vector.get("schema").textValue().replace(".avsc", ""));
    Map<String, Object> fields = new HashMap<>();
    for (var field : vector.get("json").properties()) {
      fields.put(
          field.getKey(), value(field.getValue(), codec.schema.getField(field.getKey()).schema()));
    }
    expect(name, hex, HexFormat.of().formatHex(codec.encode(fields)));

    GenericRecord decoded = codec.decode(HexFormat.of().parseHex(hex));
    // As text, because Avro decodes a string to a class of its own.
    fields.forEach(
        (key, value) ->
            expect(name + ", " + key, value.toString(), String.valueOf(decoded.get(key))));
  }

  private static Object value(JsonNode json, Schema schema) {
    return switch (schema.getType()) {
      case UNION -> value(json, schema.getTypes().get(1));
      case ARRAY -> json.valueStream().map(JsonNode::textValue).toList();
      case MAP ->
          json.propertyStream()
              .collect(toMap(Map.Entry::getKey, it -> it.getValue().doubleValue()));
      case STRING -> json.isObject() ? json.toString() : json.textValue();
      case LONG -> json.isTextual() ? Instant.parse(json.textValue()) : json.longValue();
      case DOUBLE -> json.doubleValue();
      case BOOLEAN -> json.booleanValue();
      default -> throw new IllegalArgumentException("no vector was expected to hold " + schema);
    };
  }

  private static void expect(String what, String expected, String actual) {
    if (!expected.equals(actual)) {
      throw new AssertionError(what + ": expected " + expected + ", not " + actual);
    }
  }
}
