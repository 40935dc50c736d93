import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.avro.generic.GenericRecord;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Keeps the three projections. It trusts that outcomes are valid, keyed by workspace, in order of
 * time and sent once, and so needs no repartitioning and no store of ids.
 */
final class Projections extends ContextualProcessor<byte[], byte[], String, byte[]> {
  private static final String WHOLE_REPOSITORY = "";

  private final Events events;
  private GenericRecord outcome;
  private KeyValueStore<String, FailureRate> failureRates;
  private KeyValueStore<String, String> footprints;
  private KeyValueStore<String, Experience> experience;
  private KeyValueStore<String, Baseline> baselines;

  Projections(Events events) {
    this.events = events;
  }

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    super.init(context);
    failureRates = context.getStateStore(Table.FAILURE_RATES.name());
    footprints = context.getStateStore(Table.FOOTPRINTS.name());
    experience = context.getStateStore(Table.EXPERIENCE.name());
    baselines = context.getStateStore(Table.BASELINES.name());
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    outcome = events.outcome(record.value(), outcome);
    String repo = outcome.get("workspace") + "\t" + outcome.get("repo") + "\t";
    String persona = outcome.get("persona").toString();
    boolean succeeded = outcome.get("result").toString().equals("success");
    long time = (Long) outcome.get("time");
    List<String> systems = systems((List<?>) outcome.get("files"));

    for (String system : systems) {
      String key = repo + system + "\t" + persona;
      Experience row = Objects.requireNonNullElseGet(experience.get(key), Experience::new);
      row.add(time, succeeded);
      experience.put(key, row);
    }
    systems.add(WHOLE_REPOSITORY);
    countFailures(repo, systems, succeeded);
    if (outcome.get("costUsd") instanceof Double cost) {
      observe(repo, "attempt/" + persona, cost, record.timestamp());
    }
  }

  /** The files, and each directory above them once. */
  private static List<String> systems(List<?> files) {
    List<String> systems = new ArrayList<>();
    for (Object file : files) {
      String path = file.toString();
      addOnce(systems, "file:" + path);
      if (path.indexOf('/') < 0) {
        addOnce(systems, "module:.");
      }
      for (int end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1)) {
        addOnce(systems, "module:" + path.substring(0, end));
      }
    }
    return systems;
  }

  private static void addOnce(List<String> systems, String system) {
    if (!systems.contains(system)) {
      systems.add(system);
    }
  }

  private void countFailures(String repo, List<String> systems, boolean succeeded) {
    String issue = repo + outcome.get("issueId");
    String known = Objects.requireNonNullElse(footprints.get(issue), "\t");
    String touched = known;
    for (String system : systems) {
      boolean isNew = !known.contains("\t" + system + "\t");
      touched = isNew ? touched + system + "\t" : touched;
      String key = repo + system;
      FailureRate row = Objects.requireNonNullElse(failureRates.get(key), FailureRate.NONE);
      failureRates.put(key, row.with(succeeded, isNew));
    }
    if (touched.length() > known.length()) {
      footprints.put(issue, touched);
    }
  }

  private void observe(String repo, String stage, double cost, long timestamp) {
    Baseline row = Objects.requireNonNullElseGet(baselines.get(repo + stage), Baseline::new);
    Baseline.Turn turn = row.observe(cost);
    baselines.put(repo + stage, row);
    if (turn != null) {
      byte[] signal = events.signal(outcome, stage, cost, turn);
      context().forward(new Record<>(repo + stage, signal, timestamp));
    }
  }
}
