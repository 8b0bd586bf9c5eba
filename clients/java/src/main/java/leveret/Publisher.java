package leveret;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import leveret.v1.BrokerGrpc;
import leveret.v1.Message;
import leveret.v1.PublishRequest;
import leveret.v1.PublishResponse;

/**
 * Publishes on one stream. What gathers while earlier requests are in flight is the next request.
 *
 * <p>Callers' threads touch only {@code room}, and under this object's lock {@code waiting} and
 * {@code isClosed}. The rest belongs to the connection's loop.
 */
final class Publisher implements Link.Listener<PublishResponse> {
  private static final int MAX_IN_FLIGHT = 4;
  private static final int BUFFER_BYTES = 32 << 20;
  private static final int OVERHEAD_BYTES = 256;

  private final Connection connection;
  private final long timeoutNanos;
  private final Link<PublishRequest, PublishResponse> link;

  /** Fair, so that small messages cannot keep a large one out. */
  private final Semaphore room = new Semaphore(BUFFER_BYTES, true);

  private final Deque<Outgoing> waiting = new ArrayDeque<>();
  private boolean isClosed;

  /** While the link is open, all of these have been sent on it. */
  private final Deque<Batch> unanswered = new ArrayDeque<>();

  private final CompletableFuture<Void> flushed = new CompletableFuture<>();
  private boolean isAlarmSet;

  Publisher(Connection connection, Duration timeout) {
    this.connection = connection;
    timeoutNanos = timeout.toNanos();
    link = new Link<>(connection, BrokerGrpc.getPublishStreamMethod(), this);
  }

  /** Blocks while the buffer is full. What fills it is older, and so leaves within the timeout. */
  CompletableFuture<JobRef> publish(Message message, boolean allowsUnroutable) {
    int weight = weight(message.getSerializedSize());
    try {
      room.acquire(weight);
    } catch (InterruptedException e) {
      throw Waits.interrupted();
    }
    Outgoing outgoing;
    boolean isFirst;
    synchronized (this) {
      if (isClosed) {
        room.release(weight);
        throw Connection.closed();
      }
      outgoing = new Outgoing(message, allowsUnroutable, System.nanoTime() + timeoutNanos);
      isFirst = waiting.isEmpty();
      waiting.add(outgoing);
    }
    if (isFirst) {
      connection.loop.execute(this::advance);
    }
    return outgoing.future;
  }

  /** Returns once every accepted message has its answer, which takes at most the timeout. */
  void close() {
    synchronized (this) {
      isClosed = true;
    }
    connection.loop.execute(this::advance);
    flushed.join();
  }

  @Override
  public void opened() {
    unanswered.forEach(batch -> link.send(batch.request));
    advance();
  }

  @Override
  public void received(PublishResponse response) {
    Batch batch = unanswered.element();
    batch.answer(response);
    finish(unanswered.remove().awaited());
    advance();
  }

  @Override
  public void ended(Failure failure, boolean wasOpen) {
    if (wasOpen && failure.isUnknown()) {
      unanswered.forEach(batch -> batch.mayBeStored = true);
    }
    if (failure.isRefusal() && !unanswered.isEmpty()) {
      Batch refused = unanswered.remove();
      refused.refuse(failure);
      finish(refused.awaited());
    } else {
      link.openAfterBackoff();
    }
    advance();
  }

  private void advance() {
    while (link.isOpen() && unanswered.size() < MAX_IN_FLIGHT) {
      Batch batch = nextBatch();
      if (batch == null) {
        break;
      }
      unanswered.add(batch);
      link.send(batch.request);
    }
    Outgoing oldest = oldest();
    if (oldest != null) {
      link.open();
      setAlarm(oldest.deadline);
    } else if (!link.isOpen()) {
      link.drop();
    }
  }

  private synchronized Batch nextBatch() {
    return Batch.takeFrom(waiting);
  }

  /** With none left after a close, this ends the flush. */
  private synchronized Outgoing oldest() {
    Outgoing oldest = unanswered.isEmpty() ? waiting.peek() : unanswered.peek().awaited().get(0);
    if (oldest == null && isClosed) {
      flushed.complete(null);
    }
    return oldest;
  }

  private void setAlarm(long deadline) {
    if (!isAlarmSet) {
      isAlarmSet = true;
      connection.loop.schedule(this::expire, deadline - System.nanoTime(), NANOSECONDS);
    }
  }

  private void expire() {
    isAlarmSet = false;
    long now = System.nanoTime();
    for (Batch batch : unanswered) {
      List<Outgoing> expired = batch.expire(now);
      boolean willBeSentAgain = !batch.awaited().isEmpty();
      giveUp(expired, batch.mayBeStored || link.isOpen() || willBeSentAgain);
    }
    // Answers are matched by their order, so a request can leave only together with its stream.
    if (unanswered.removeIf(batch -> batch.awaited().isEmpty()) && link.isOpen()) {
      unanswered.forEach(batch -> batch.mayBeStored = true);
      link.drop();
    }
    giveUp(takeExpired(now), false);
    advance();
  }

  private synchronized List<Outgoing> takeExpired(long now) {
    List<Outgoing> expired = new ArrayList<>();
    while (!waiting.isEmpty() && waiting.peek().deadline - now <= 0) {
      expired.add(waiting.poll());
    }
    return expired;
  }

  private void giveUp(List<Outgoing> messages, boolean mayBeStored) {
    Failure last = link.lastFailure();
    String reason = last == null ? "" : last.reason();
    String why = connection.noAnswer(last);
    for (Outgoing outgoing : messages) {
      outgoing.failed(
          mayBeStored
              ? new LeveretException.OutcomeUnknown(
                  reason, "it is unknown whether the message was stored: " + why)
              : new LeveretException.Unavailable(reason, "the message was not stored: " + why));
    }
    finish(messages);
  }

  private void finish(List<Outgoing> messages) {
    if (!messages.isEmpty()) {
      int weight = 0;
      for (Outgoing outgoing : messages) {
        weight += weight(outgoing.bytes);
      }
      room.release(weight);
      connection.callbacks.execute(() -> messages.forEach(Outgoing::tellCaller));
    }
  }

  /** A message that is larger than the buffer has it to itself. */
  private static int weight(int bytes) {
    return (int) Math.min(Integer.toUnsignedLong(bytes) + OVERHEAD_BYTES, BUFFER_BYTES);
  }
}
