package leveret;

import java.time.Duration;

/** Thrown by a handler, it fails the job and sets the wait before the next attempt. */
public class RetryAfterException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Duration delay;

  public RetryAfterException(Duration delay, String message) {
    this(delay, message, null);
  }

  /** A negative delay, as to a time that has passed, is no delay. */
  public RetryAfterException(Duration delay, String message, Throwable cause) {
    super(message, cause);
    this.delay = delay.isNegative() ? Duration.ZERO : delay;
  }

  public final Duration delay() {
    return delay;
  }
}
