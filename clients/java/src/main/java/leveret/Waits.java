package leveret;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Deadline;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;

/** Waiting, with the library's own exceptions. */
final class Waits {
  private Waits() {}

  /** A timeout too long to count in nanoseconds is as good as none. */
  static Deadline deadlineAfter(Duration timeout) {
    return Deadline.after(NANOSECONDS.convert(timeout), NANOSECONDS);
  }

  static com.google.protobuf.Duration toProto(Duration duration) {
    if (duration.isNegative()) {
      throw new LeveretException.Invalid("a duration cannot be negative, but is " + duration);
    }
    return com.google.protobuf.Duration.newBuilder()
        .setSeconds(duration.getSeconds())
        .setNanos(duration.getNano())
        .build();
  }

  static <T> T get(Future<T> future) {
    try {
      return future.get();
    } catch (InterruptedException e) {
      throw interrupted();
    } catch (ExecutionException e) {
      throw rethrown(e);
    }
  }

  static <T> T get(Future<T> future, Deadline deadline) throws TimeoutException {
    try {
      return future.get(deadline.timeRemaining(NANOSECONDS), NANOSECONDS);
    } catch (InterruptedException e) {
      throw interrupted();
    } catch (ExecutionException e) {
      throw rethrown(e);
    }
  }

  static LeveretException interrupted() {
    Thread.currentThread().interrupt();
    return new LeveretException.Interrupted();
  }

  /** The library's futures fail only with unchecked exceptions. This shows the caller's stack. */
  private static RuntimeException rethrown(ExecutionException e) {
    return (RuntimeException) e.getCause().fillInStackTrace();
  }
}
