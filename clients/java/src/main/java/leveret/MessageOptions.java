package leveret;

import com.google.protobuf.ByteString;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Objects;
import leveret.v1.Message;
import leveret.v1.Properties;

/** All of a message but its address and its body. It is immutable, and can be used many times. */
public final class MessageOptions {
  static final MessageOptions NONE = builder().build();

  private final Message template;
  private final boolean allowUnroutable;

  private MessageOptions(Builder builder) {
    template = builder.message.build();
    allowUnroutable = builder.allowUnroutable;
  }

  public static Builder builder() {
    return new Builder();
  }

  /** A later value replaces an earlier one, but a switch that is on stays on. */
  static MessageOptions merge(MessageOptions... all) {
    if (all.length <= 1) {
      return all.length == 0 ? NONE : all[0];
    }
    Builder merged = builder();
    for (MessageOptions options : all) {
      merged.message.mergeFrom(options.template);
      merged.allowUnroutable |= options.allowUnroutable;
    }
    return merged.build();
  }

  boolean allowsUnroutable() {
    return allowUnroutable;
  }

  /** A message that a handler sends continues its job's trace, unless it has one of its own. */
  Message.Builder toMessage(String exchange, String routingKey, ByteString body) {
    Message.Builder message =
        template.toBuilder()
            .setExchange(Objects.requireNonNull(exchange, "exchange"))
            .setRoutingKey(Objects.requireNonNull(routingKey, "queue or routing key"))
            .setBody(body);
    Job parent = Job.CURRENT.get();
    if (parent != null && !template.containsHeaders(Headers.TRACEPARENT)) {
      putTrace(message, parent.traceparent(), parent.tracestate());
    }
    return message;
  }

  private static void putTrace(Message.Builder message, String traceparent, String tracestate) {
    if (traceparent != null && !traceparent.isEmpty()) {
      message.putHeaders(Headers.TRACEPARENT, Headers.encode(traceparent));
      if (tracestate != null && !tracestate.isEmpty()) {
        message.putHeaders(Headers.TRACESTATE, Headers.encode(tracestate));
      }
    }
  }

  /** Makes {@link MessageOptions}. */
  public static final class Builder {
    private final Message.Builder message = Message.newBuilder();
    private boolean allowUnroutable;

    private Builder() {}

    /**
     * Sets a header to text, a whole or floating-point number, a boolean, a {@code byte[]}, an
     * {@link Instant}, null, or a collection or a map of those.
     */
    public Builder header(String name, Object value) {
      message.putHeaders(name, Headers.encode(value));
      return this;
    }

    /** Sets each as {@link #header} does. */
    public Builder headers(Map<String, ?> headers) {
      headers.forEach(this::header);
      return this;
    }

    /** Sets the W3C trace context. Either may be null. */
    public Builder trace(String traceparent, String tracestate) {
      putTrace(message, traceparent, tracestate);
      return this;
    }

    /** Sets each property that is set there, such as the correlation id or the expiration. */
    public Builder properties(Properties properties) {
      message.mergeProperties(properties);
      return this;
    }

    /** The body's media type, such as {@code application/json}. */
    public Builder contentType(String type) {
      message.getPropertiesBuilder().setContentType(type);
      return this;
    }

    /** From 0 to 255. Higher goes first, on a queue with a {@code max_priority}. */
    public Builder priority(int priority) {
      message.getPropertiesBuilder().setPriority(priority);
      return this;
    }

    /** Runs the job no sooner than this long after the server takes it. */
    public Builder delay(Duration delay) {
      message.getJobBuilder().setDelay(Waits.toProto(delay));
      return this;
    }

    /** Runs the job no sooner than this time on the server's clock. */
    public Builder runAt(Instant time) {
      message.getJobBuilder().setRunAt(Headers.toProto(time));
      return this;
    }

    /** Such as a tenant. Groups take turns, and a queue can cap how many of each run at once. */
    public Builder group(String group) {
      message.getJobBuilder().setGroup(group);
      return this;
    }

    /** A queue takes the job only if none with this key is waiting, delayed or running there. */
    public Builder uniqueKey(String key) {
      message.getJobBuilder().setUniqueKey(key);
      return this;
    }

    /** A waiting or delayed job with the same unique key gives way to this one. */
    public Builder replace(boolean replace) {
      message.getJobBuilder().setReplace(replace);
      return this;
    }

    /** A repeat with this key, within the server's window, is not stored again. */
    public Builder idempotencyKey(String key) {
      message.getJobBuilder().setIdempotencyKey(key);
      return this;
    }

    /** Remembers how the job ended, so that {@link Leveret#waitFor} finds it however late. */
    public Builder keepOutcome(boolean keep) {
      message.getJobBuilder().setKeepOutcome(keep);
      return this;
    }

    /** How long one attempt may take. */
    public Builder timeLimit(Duration limit) {
      message.getJobBuilder().setTimeLimit(Waits.toProto(limit));
      return this;
    }

    /** How often the job is tried, in place of the queue's setting. */
    public Builder maxAttempts(int attempts) {
      message.getJobBuilder().setMaxAttempts(attempts);
      return this;
    }

    /** Discards the message if no queue takes it, instead of failing. */
    public Builder allowUnroutable(boolean allow) {
      allowUnroutable = allow;
      return this;
    }

    public MessageOptions build() {
      return new MessageOptions(this);
    }
  }
}
