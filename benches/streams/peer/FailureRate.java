import java.nio.ByteBuffer;

/** The attempts on one system, and how many issues they were for. */
record FailureRate(int successes, int failures, int issues) {
  static final FailureRate NONE = new FailureRate(0, 0, 0);

  FailureRate with(boolean succeeded, boolean isNewIssue) {
    return new FailureRate(
        successes + (succeeded ? 1 : 0),
        failures + (succeeded ? 0 : 1),
        issues + (isNewIssue ? 1 : 0));
  }

  void write(ByteBuffer bytes) {
    bytes.putInt(successes).putInt(failures).putInt(issues);
  }

  static FailureRate read(ByteBuffer bytes) {
    return new FailureRate(bytes.getInt(), bytes.getInt(), bytes.getInt());
  }
}
