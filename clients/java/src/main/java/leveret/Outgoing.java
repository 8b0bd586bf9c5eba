package leveret;

import java.util.concurrent.CompletableFuture;
import leveret.v1.Message;

/** A message that has been accepted for publishing, until its caller has the answer. */
final class Outgoing {
  /** The server refuses a whole request for one message with headers far larger than this. */
  private static final int SHAREABLE_HEADER_BYTES = 128 << 10;

  final Message message;
  final boolean allowsUnroutable;
  final int bytes;
  final CompletableFuture<JobRef> future = new CompletableFuture<>();

  /** On the clock of {@link System#nanoTime}. */
  final long deadline;

  private JobRef stored;
  private LeveretException error;

  Outgoing(Message message, boolean allowsUnroutable, long deadline) {
    this.message = message;
    this.allowsUnroutable = allowsUnroutable;
    this.deadline = deadline;
    bytes = message.getSerializedSize();
  }

  boolean mustGoAlone() {
    return bytes - message.getBody().size() > SHAREABLE_HEADER_BYTES;
  }

  boolean hasOwnKey() {
    return !message.getJob().getIdempotencyKey().isEmpty()
        || !message.getJob().getUniqueKey().isEmpty()
        || message.containsHeaders("x-deduplication-header");
  }

  void stored(long id, boolean isDuplicate) {
    String queue = message.getExchange().isEmpty() ? message.getRoutingKey() : "";
    stored = new JobRef(queue, id, isDuplicate);
  }

  void failed(LeveretException error) {
    this.error = error;
  }

  /** Runs the caller's callbacks, and so must not be called on the loop. */
  void tellCaller() {
    if (error == null) {
      future.complete(stored);
    } else {
      future.completeExceptionally(error);
    }
  }
}
