package leveret;

/** Thrown by a handler, it fails the job for good. */
public class NoRetryException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public NoRetryException(String message) {
    super(message);
  }

  public NoRetryException(String message, Throwable cause) {
    super(message, cause);
  }
}
