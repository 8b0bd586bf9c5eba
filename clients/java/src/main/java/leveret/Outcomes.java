package leveret;

import com.google.protobuf.ByteString;
import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import leveret.v1.Ack;
import leveret.v1.Fail;
import leveret.v1.Release;
import leveret.v1.Settlement;

/** Translates what a handler returned or threw into a settlement. */
final class Outcomes {
  private static final int MAX_RESULT_BYTES = 64 << 10;

  /** The server keeps no more of a text than this, and would refuse a request with a huge one. */
  private static final int MAX_TEXT_CHARS = 2 << 10;

  /** The server would not apply a failure with a longer wait, and the job would stay held. */
  private static final Duration MAX_RETRY_AFTER = Duration.ofDays(100 * 365);

  private static final int FRAMES = 6;
  private static final int CAUSES = 4;

  private Outcomes() {}

  /** Null stays null. */
  static ByteString resultOf(Object returned) {
    if (returned == null) {
      return null;
    } else if (returned instanceof CharSequence text) {
      return ByteString.copyFromUtf8(text.toString());
    } else if (returned instanceof byte[] bytes) {
      return ByteString.copyFrom(bytes);
    }
    throw new NoRetryException(
        "a handler must return a String, a byte[] or null, not a " + returned.getClass().getName());
  }

  static Settlement ack(Attempt attempt, ByteString result) {
    if (result == null) {
      return of(attempt).setAck(Ack.getDefaultInstance()).build();
    } else if (fits(result)) {
      return of(attempt).setAck(Ack.newBuilder().setResult(result)).build();
    }
    String reason = "the result has " + result.size() + " bytes, over the limit of 64 KiB";
    return of(attempt).setFail(Fail.newBuilder().setReason(reason).setNoRetry(true)).build();
  }

  static boolean fits(ByteString result) {
    return result.size() <= MAX_RESULT_BYTES;
  }

  static Settlement fail(Attempt attempt, Throwable thrown) {
    if (attempt.cancellation() == Cancellation.SHUTDOWN) {
      return release(attempt);
    }
    boolean isWrapper =
        thrown instanceof CompletionException || thrown instanceof ExecutionException;
    Throwable error = isWrapper && thrown.getCause() != null ? thrown.getCause() : thrown;
    Fail.Builder fail = Fail.newBuilder().setReason(describe(error));
    if (error instanceof NoRetryException) {
      fail.setNoRetry(true);
    } else if (error instanceof RetryAfterException later) {
      boolean isTooLong = later.delay().compareTo(MAX_RETRY_AFTER) > 0;
      fail.setRetryAfter(Waits.toProto(isTooLong ? MAX_RETRY_AFTER : later.delay()));
    }
    return of(attempt).setFail(fail).build();
  }

  static Settlement release(Attempt attempt) {
    return of(attempt).setRelease(Release.getDefaultInstance()).build();
  }

  static Settlement.Builder of(Attempt attempt) {
    return Settlement.newBuilder().setReceipt(attempt.receipt);
  }

  static String cut(String text) {
    return text.length() <= MAX_TEXT_CHARS ? text : text.substring(0, MAX_TEXT_CHARS);
  }

  /** The error, where it was thrown, and its causes. */
  private static String describe(Throwable error) {
    var text = new StringBuilder(error.toString());
    StackTraceElement[] frames = error.getStackTrace();
    for (int i = 0; i < Math.min(FRAMES, frames.length); i++) {
      text.append("\n\tat ").append(frames[i]);
    }
    Throwable cause = error.getCause();
    for (int i = 0; i < CAUSES && cause != null; i++, cause = cause.getCause()) {
      text.append("\nCaused by: ").append(cause);
    }
    return cut(text.toString());
  }
}
