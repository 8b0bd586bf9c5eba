package leveret;

import java.util.concurrent.ThreadLocalRandom;

/** The growing waits between attempts to reach the server. */
final class Backoff {
  private static final long FIRST_MILLIS = 20;

  /** One attempt makes gRPC connect, and the next finds it connected: 2 seconds in all. */
  private static final long LONGEST_MILLIS = 1000;

  private long millis = FIRST_MILLIS;

  long nextMillis() {
    long jittered = ThreadLocalRandom.current().nextLong(millis / 2, millis + 1);
    millis = Math.min(millis * 2, LONGEST_MILLIS);
    return jittered;
  }

  void reset() {
    millis = FIRST_MILLIS;
  }
}
