package leveret;

import com.google.protobuf.ByteString;
import java.util.concurrent.atomic.AtomicReference;
import leveret.v1.Progress;
import leveret.v1.Settlement;

/**
 * What a handler's thread and the loop share about one delivery.
 *
 * <p>A thread is interrupted only under this object's lock, between {@link #begin} and {@link
 * #end}. So a late cancellation cannot hit the next job on that thread.
 */
final class Attempt {
  final ByteString receipt;
  final Subscription holder;

  /** For the loop: a progress report is unanswered. */
  boolean isReporting;

  /** For the loop: nothing more is to be sent, because it is settled or no longer held. */
  boolean isOver;

  private final AtomicReference<Progress> unsentReport = new AtomicReference<>();
  private volatile Cancellation cancellation;
  private boolean hasBegun;
  private Thread runner;

  Attempt(ByteString receipt, Subscription holder) {
    this.receipt = receipt;
    this.holder = holder;
  }

  /** False if it was cancelled first, and must not run. */
  synchronized boolean begin() {
    if (cancellation == null) {
      hasBegun = true;
      runner = Thread.currentThread();
    }
    return hasBegun;
  }

  synchronized boolean hasBegun() {
    return hasBegun;
  }

  synchronized void end() {
    runner = null;
    Thread.interrupted();
  }

  /** Interrupts the handler, the first time. Returns whether the handler has ever begun. */
  synchronized boolean cancel(Cancellation why) {
    if (cancellation == null) {
      cancellation = why;
      if (runner != null) {
        runner.interrupt();
      }
    }
    return hasBegun;
  }

  /** Keeps it from beginning, and returns true, unless it has begun. */
  synchronized boolean withdraw() {
    return !hasBegun && !cancel(Cancellation.SHUTDOWN);
  }

  Cancellation cancellation() {
    return cancellation;
  }

  void report(Progress progress) {
    if (unsentReport.getAndSet(progress) == null) {
      holder.report(this);
    }
  }

  void settle(Settlement settlement) {
    holder.settle(this, settlement);
  }

  /** Null if there is none. */
  Progress takeReport() {
    return unsentReport.getAndSet(null);
  }
}
