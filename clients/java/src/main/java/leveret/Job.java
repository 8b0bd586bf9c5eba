package leveret;

import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import leveret.v1.Delivery;
import leveret.v1.Message;
import leveret.v1.Progress;
import leveret.v1.Properties;
import leveret.v1.Value;

/** One attempt at a job, as its handler sees it. A text that is not set is empty. */
public final class Job {
  /** The job that this thread is handling. */
  static final ThreadLocal<Job> CURRENT = new ThreadLocal<>();

  final Attempt attempt;
  private final String queue;
  private final Delivery delivery;
  private final Message message;

  Job(String queue, Delivery delivery, Attempt attempt) {
    this.queue = queue;
    this.delivery = delivery;
    this.attempt = attempt;
    message = delivery.getMessage();
  }

  public long id() {
    return delivery.getId();
  }

  public String queue() {
    return queue;
  }

  /** The exchange that the message was published to. */
  public String exchange() {
    return message.getExchange();
  }

  public String routingKey() {
    return message.getRoutingKey();
  }

  /** A copy of the body. */
  public byte[] body() {
    return message.getBody().toByteArray();
  }

  /** The body, read as UTF-8. */
  public String text() {
    return message.getBody().toStringUtf8();
  }

  /** Whole numbers are {@code Long}, and others {@code Double}. */
  public Map<String, Object> headers() {
    return Headers.decode(message.getHeadersMap());
  }

  public Properties properties() {
    return message.getProperties();
  }

  /** Counts from 1. */
  public int attempt() {
    return delivery.getAttempt();
  }

  /** False only if the job has certainly never been delivered before. */
  public boolean redelivered() {
    return delivery.getRedelivered();
  }

  public String group() {
    return message.getJob().getGroup();
  }

  public Instant publishedAt() {
    return Headers.toInstant(delivery.getPublishedAt());
  }

  /** The W3C trace context's first half. Messages sent from the handler's thread inherit both. */
  public String traceparent() {
    return textHeader(Headers.TRACEPARENT);
  }

  /** The W3C trace context's second half. */
  public String tracestate() {
    return textHeader(Headers.TRACESTATE);
  }

  /** Present once the handler should stop. Its thread has then been interrupted too. */
  public Optional<Cancellation> cancellation() {
    return Optional.ofNullable(attempt.cancellation());
  }

  /**
   * Reports how far the job has got. It never blocks, and can be called often and from any thread:
   * a report that is overtaken by the next is not sent.
   *
   * @param total 0 if it is unknown
   */
  public void progress(long done, long total, String text) {
    String shortText = Outcomes.cut(text == null ? "" : text);
    attempt.report(Progress.newBuilder().setDone(done).setTotal(total).setText(shortText).build());
  }

  @Override
  public String toString() {
    return "job " + id() + " of " + queue + ", attempt " + attempt();
  }

  private String textHeader(String name) {
    return message.getHeadersOrDefault(name, Value.getDefaultInstance()).getStringValue();
  }
}
