import java.nio.ByteBuffer;
import java.util.Arrays;

/** One series of costs under the sigma rule, with one signal for each episode. */
final class Baseline {
  static final int NORMAL = 0;
  static final int WARNING = 1;
  static final int CRITICAL = 2;

  private static final int WARM_UP = 10;
  private static final double ADAPTATION = 0.1;
  private static final double THRESHOLD = 3;
  private static final double NEGLIGIBLE = 0.01;
  private static final double LEAST_DEVIATION = 0.05;
  private static final int CALM_TO_CLEAR = 5;
  private static final int CALM_TO_WARN = 20;

  /** An episode began, turned critical or ended. */
  record Turn(int severity, boolean isCleared) {}

  private int count;
  private double mean;
  private double variance;
  private int episode = NORMAL;
  private int abnormal;
  private int calm = CALM_TO_WARN;
  private final double[] first = new double[WARM_UP];

  /** Judges a cost and then learns it. Null unless it changes the episode. */
  Turn observe(double cost) {
    int severity = severity(cost);
    double place = Math.log(cost + NEGLIGIBLE);
    if (count < WARM_UP) {
      first[count] = place;
      learn(place, Double.POSITIVE_INFINITY);
      if (count == WARM_UP) {
        relearnWithoutSpikes();
      }
      return null;
    }
    learn(place, abnormal < CALM_TO_CLEAR ? THRESHOLD * deviation() : Double.POSITIVE_INFINITY);
    return severity == NORMAL ? onNormal() : onAbnormal(severity);
  }

  private int severity(double cost) {
    if (cost < limit(-THRESHOLD) || cost > limit(THRESHOLD)) {
      return CRITICAL;
    }
    return cost < limit(-THRESHOLD * 2 / 3) || cost > limit(THRESHOLD * 2 / 3) ? WARNING : NORMAL;
  }

  private Turn onNormal() {
    calm = Math.min(calm + 1, CALM_TO_WARN);
    if (calm != CALM_TO_CLEAR) {
      return null;
    }
    int ended = episode;
    abnormal = 0;
    episode = NORMAL;
    return ended == NORMAL ? null : new Turn(ended, true);
  }

  private Turn onAbnormal(int severity) {
    boolean isAftershock = episode == NORMAL && calm < CALM_TO_WARN && severity == WARNING;
    calm = 0;
    abnormal++;
    if (isAftershock || severity <= episode) {
      return null;
    }
    episode = severity;
    return new Turn(severity, false);
  }

  private void learn(double place, double reach) {
    double difference = Math.max(-reach, Math.min(reach, place - mean));
    double alpha = Math.max(ADAPTATION, 1.0 / ++count);
    mean += alpha * difference;
    variance = (1 - alpha) * (variance + alpha * difference * difference);
  }

  private void relearnWithoutSpikes() {
    double[] sorted = Arrays.stream(first).sorted().toArray();
    double low = sorted[1];
    double high = sorted[WARM_UP - 2];
    double margin = 2 * (high - low);
    count = 0;
    mean = 0;
    variance = 0;
    for (double place : first) {
      learn(Math.max(low - margin, Math.min(high + margin, place)), Double.POSITIVE_INFINITY);
    }
  }

  private double deviation() {
    return Math.max(LEAST_DEVIATION, Math.sqrt(variance * (count + 1) / Math.max(1, count - 3)));
  }

  int count() {
    return count;
  }

  /** The cost that is so many deviations from the usual one. */
  double limit(double deviations) {
    return Math.max(0, Math.exp(mean + deviations * deviation()) - NEGLIGIBLE);
  }

  void write(ByteBuffer bytes) {
    bytes.putInt(count).putDouble(mean).putDouble(variance);
    bytes.put((byte) episode).putInt(abnormal).put((byte) calm);
    for (int index = 0; count < WARM_UP && index < count; index++) {
      bytes.putDouble(first[index]);
    }
  }

  static Baseline read(ByteBuffer bytes) {
    Baseline row = new Baseline();
    row.count = bytes.getInt();
    row.mean = bytes.getDouble();
    row.variance = bytes.getDouble();
    row.episode = bytes.get();
    row.abnormal = bytes.getInt();
    row.calm = bytes.get();
    for (int index = 0; bytes.hasRemaining(); index++) {
      row.first[index] = bytes.getDouble();
    }
    return row;
  }
}
