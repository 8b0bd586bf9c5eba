package leveret;

import static java.lang.System.Logger.Level.WARNING;

import com.google.protobuf.ByteString;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import leveret.v1.Message;
import leveret.v1.Settlement;

/** Runs a worker's handler on its threads, and sends the replies that jobs ask for. */
final class Runner {
  private final Handler handler;
  private final Publisher replies;
  private final ExecutorService threads;

  /** Without a publisher, a {@code reply_to} is ignored. */
  Runner(Handler handler, int concurrency, Publisher replies) {
    this.handler = handler;
    this.replies = replies;
    threads = Executors.newFixedThreadPool(concurrency, Connection.daemons("leveret-handler"));
  }

  /** A subscriber's message is acked whatever happens: a retry would come out of order. */
  static Runner of(Subscriber subscriber) {
    Handler handler =
        message -> {
          try {
            subscriber.receive(message);
          } catch (Throwable e) {
            Connection.LOG.log(WARNING, "a subscriber failed", e);
          }
          return null;
        };
    return new Runner(handler, 1, null);
  }

  /** Runs and settles the job, unless it is cancelled before it begins. */
  void start(Job job) {
    threads.execute(() -> run(job));
  }

  void close() {
    threads.shutdown();
  }

  private void run(Job job) {
    Attempt attempt = job.attempt;
    if (!attempt.begin()) {
      return;
    }
    Job.CURRENT.set(job);
    try {
      ByteString result = handle(job);
      Cancellation why = attempt.cancellation();
      if (why != null && why != Cancellation.CANCELLED) {
        // It may have returned early, and the job is no longer this worker's to complete.
        attempt.settle(Outcomes.release(attempt));
      } else if (replies == null || job.properties().getReplyTo().isEmpty()) {
        attempt.settle(Outcomes.ack(attempt, result));
      } else {
        replyThenSettle(job, result);
      }
    } catch (Throwable error) {
      // An Error too, such as a stack overflow: the job must not stay held for ever.
      attempt.settle(Outcomes.fail(attempt, error));
      if (attempt.cancellation() == null && !(error instanceof RetryAfterException)) {
        Connection.LOG.log(WARNING, "failed: " + job, error);
      }
    } finally {
      Job.CURRENT.set(null);
    }
  }

  private ByteString handle(Job job) throws Exception {
    try {
      return Outcomes.resultOf(handler.handle(job));
    } finally {
      job.attempt.end();
    }
  }

  private void replyThenSettle(Job job, ByteString result) {
    ByteString body = result == null ? ByteString.EMPTY : result;
    Message.Builder reply = MessageOptions.NONE.toMessage("", job.properties().getReplyTo(), body);
    reply.getPropertiesBuilder().setCorrelationId(job.properties().getCorrelationId());
    Attempt attempt = job.attempt;
    // A reply may be larger than a result can be, and the job has succeeded all the same.
    Settlement ack = Outcomes.ack(attempt, Outcomes.fits(body) ? result : null);
    replies
        .publish(reply.build(), true)
        .whenComplete(
            (sent, error) -> attempt.settle(error == null ? ack : unsent(attempt, error)));
  }

  private static Settlement unsent(Attempt attempt, Throwable thrown) {
    Throwable error = thrown instanceof CompletionException ? thrown.getCause() : thrown;
    if (error instanceof LeveretException.Invalid) {
      // Running the job again would not make its reply fit.
      error = new NoRetryException("cannot send the reply: " + error.getMessage());
    }
    return Outcomes.fail(attempt, error);
  }
}
