package leveret;

import io.grpc.Deadline;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import leveret.v1.EphemeralQueue;
import leveret.v1.Message;
import leveret.v1.Subscribe;

/** Request and reply, over one ephemeral queue that all of a client's requests share. */
final class Requests {
  private static final WorkerOptions OPTIONS = WorkerOptions.builder().prefetch(1000).build();

  private final Connection connection;
  private final Publisher publisher;
  private final Map<String, CompletableFuture<byte[]>> awaited = new ConcurrentHashMap<>();
  private Worker listener;
  private boolean isClosed;

  Requests(Connection connection, Publisher publisher) {
    this.connection = connection;
    this.publisher = publisher;
  }

  byte[] request(Message.Builder message, boolean allowsUnroutable, Duration timeout) {
    Deadline deadline = Waits.deadlineAfter(timeout);
    String id = UUID.randomUUID().toString();
    var reply = new CompletableFuture<byte[]>();
    awaited.put(id, reply);
    try {
      String replyTo = Waits.get(replyQueue(), deadline);
      message.getPropertiesBuilder().setReplyTo(replyTo).setCorrelationId(id);
      Waits.get(publisher.publish(message.build(), allowsUnroutable), deadline);
      return Waits.get(reply, deadline);
    } catch (TimeoutException e) {
      throw new LeveretException.Timeout(
          "no reply came from "
              + message.getRoutingKey()
              + " within "
              + timeout.toMillis()
              + " ms");
    } finally {
      awaited.remove(id);
    }
  }

  synchronized void close() {
    isClosed = true;
    if (listener != null) {
      listener.close();
    }
    awaited.values().forEach(reply -> reply.completeExceptionally(Connection.closed()));
  }

  private synchronized CompletableFuture<String> replyQueue() {
    if (isClosed) {
      throw Connection.closed();
    }
    if (listener == null || listener.subscription.ended.isDone()) {
      var source = Subscribe.newBuilder().setEphemeral(EphemeralQueue.getDefaultInstance());
      listener = Worker.start(connection, source, OPTIONS, Runner.of(this::receive));
    }
    return listener.subscription.live();
  }

  private void receive(Job reply) {
    CompletableFuture<byte[]> caller = awaited.get(reply.properties().getCorrelationId());
    if (caller != null) {
      caller.complete(reply.body());
    }
  }
}
