package leveret;

import io.grpc.Status;

/** What the client throws. The kinds that programs tell apart are its nested subclasses. */
public class LeveretException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Status.Code code;
  private final String reason;

  LeveretException(Status.Code code, String reason, String message) {
    super(message);
    this.code = code;
    this.reason = reason;
  }

  /** The gRPC status code. */
  public Status.Code code() {
    return code;
  }

  /** The server's stable reason, such as {@code QUEUE_FULL}. Empty if it gave none. */
  public String reason() {
    return reason;
  }

  /** A queue, an exchange or a job does not exist, or no queue takes a message. */
  public static final class NotFound extends LeveretException {
    private static final long serialVersionUID = 1;

    NotFound(String reason, String message) {
      super(Status.Code.NOT_FOUND, reason, message);
    }
  }

  /** A queue is at its length limit. */
  public static final class QueueFull extends LeveretException {
    private static final long serialVersionUID = 1;

    QueueFull(String reason, String message) {
      super(Status.Code.RESOURCE_EXHAUSTED, reason, message);
    }
  }

  /** A value is malformed, or over a limit. */
  public static final class Invalid extends LeveretException {
    private static final long serialVersionUID = 1;

    Invalid(String message) {
      this("", message);
    }

    Invalid(String reason, String message) {
      super(Status.Code.INVALID_ARGUMENT, reason, message);
    }
  }

  /** The login was refused. */
  public static final class Unauthenticated extends LeveretException {
    private static final long serialVersionUID = 1;

    Unauthenticated(String reason, String message) {
      super(Status.Code.UNAUTHENTICATED, reason, message);
    }
  }

  /** The user lacks a right. */
  public static final class Denied extends LeveretException {
    private static final long serialVersionUID = 1;

    Denied(String reason, String message) {
      super(Status.Code.PERMISSION_DENIED, reason, message);
    }
  }

  /** The server was out of reach for too long. A message that fails so was not stored. */
  public static final class Unavailable extends LeveretException {
    private static final long serialVersionUID = 1;

    Unavailable(String reason, String message) {
      super(Status.Code.UNAVAILABLE, reason, message);
    }
  }

  /** A message was sent, but never confirmed. It may have been stored. */
  public static final class OutcomeUnknown extends LeveretException {
    private static final long serialVersionUID = 1;

    OutcomeUnknown(String reason, String message) {
      super(Status.Code.UNKNOWN, reason, message);
    }
  }

  /** A job did not end in time, or a reply did not come. The job may still run. */
  public static final class Timeout extends LeveretException {
    private static final long serialVersionUID = 1;

    Timeout(String message) {
      super(Status.Code.DEADLINE_EXCEEDED, "", message);
    }
  }

  /** The job that was waited for ended without completing. */
  public static final class JobFailed extends LeveretException {
    private static final long serialVersionUID = 1;

    private final leveret.v1.Job job;

    JobFailed(leveret.v1.Job job, String message) {
      super(Status.Code.ABORTED, "", message);
      this.job = job;
    }

    /** The job, with its state and its errors. */
    public leveret.v1.Job job() {
      return job;
    }
  }

  /** The waiting thread was interrupted, and still is. What it asked for may yet happen. */
  public static final class Interrupted extends LeveretException {
    private static final long serialVersionUID = 1;

    Interrupted() {
      super(Status.Code.CANCELLED, "", "the thread was interrupted while it waited for Leveret");
    }
  }
}
