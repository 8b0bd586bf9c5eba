package leveret;

import java.util.concurrent.CompletableFuture;
import leveret.v1.Subscribe;

/**
 * A running worker, or a subscription to an exchange. Its threads do not keep the JVM alive; a
 * program that only works calls {@link #runUntilStopped}.
 */
public final class Worker implements AutoCloseable {
  final Subscription subscription;
  private final CompletableFuture<Void> ended;

  private Worker(Subscription subscription) {
    this.subscription = subscription;
    // The program's callbacks must not run on the loop.
    ended = subscription.ended.whenCompleteAsync((none, error) -> {}, Worker::runApart);
  }

  static Worker start(
      Connection connection, Subscribe.Builder source, WorkerOptions options, Runner runner) {
    var worker = new Worker(new Subscription(connection, source, options, runner));
    worker.subscription.start();
    return worker;
  }

  /**
   * Blocks until the worker has ended. If the JVM exits meanwhile, as on SIGTERM or Ctrl-C, the
   * worker shuts down gracefully first.
   *
   * @throws LeveretException if the server refuses the worker for good
   */
  public void runUntilStopped() {
    var hook = new Thread(this::close, "leveret-shutdown");
    Runtime.getRuntime().addShutdownHook(hook);
    try {
      Waits.get(subscription.ended);
    } finally {
      try {
        Runtime.getRuntime().removeShutdownHook(hook);
      } catch (IllegalStateException exiting) {
        // The hook is what stopped the worker.
      }
    }
  }

  /** Completes when the worker has ended, and fails if the server refused it for good. */
  public CompletableFuture<Void> ended() {
    return ended.copy();
  }

  /** Begins a graceful shutdown, and returns at once. */
  public void stop() {
    subscription.stop();
  }

  /**
   * Shuts down gracefully: takes no more jobs, waits for those that run until the shutdown timeout,
   * then interrupts them and gives them back. From its own handler, it does not wait.
   */
  @Override
  public void close() {
    stop();
    if (!ownsThisThread()) {
      subscription.ended.exceptionally(refusal -> null).join();
    }
  }

  boolean ownsThisThread() {
    Job current = Job.CURRENT.get();
    return current != null && current.attempt.holder == subscription;
  }

  /** Not on the client's threads, which may be gone by now. */
  private static void runApart(Runnable callbacks) {
    new Thread(callbacks, "leveret-ended").start();
  }
}
