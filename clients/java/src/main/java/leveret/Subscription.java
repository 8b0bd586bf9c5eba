package leveret;

import static java.lang.System.Logger.Level.INFO;
import static java.lang.System.Logger.Level.WARNING;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.Status;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import leveret.v1.BrokerGrpc;
import leveret.v1.Close;
import leveret.v1.ConsumeRequest;
import leveret.v1.ConsumeResponse;
import leveret.v1.Delivery;
import leveret.v1.Flow;
import leveret.v1.SettleRequest;
import leveret.v1.Settlement;
import leveret.v1.Stop;
import leveret.v1.StopReason;
import leveret.v1.Subscribe;
import leveret.v1.Subscribed;

/** A worker's stream, through its breaks and to the end of its shutdown. It lives on the loop. */
final class Subscription implements Link.Listener<ConsumeResponse> {
  /** In order. Each of the middle three has a time limit, and ends early if it can. */
  private enum Phase {
    WORKING,
    /** It takes no more jobs, and waits for those that run. */
    DRAINING,
    /** It has interrupted them, and gives their handlers a moment to clean up. */
    CANCELLING,
    /** It sends its last settlements, and gives back the rest. */
    CLOSING,
    ENDED
  }

  private static final Duration CANCELLING_LIMIT = Duration.ofSeconds(1);
  private static final Duration CLOSING_LIMIT = Duration.ofSeconds(3);

  /** Fails if the server has refused the subscription for good. */
  final CompletableFuture<Void> ended = new CompletableFuture<>();

  private final Connection connection;
  private final Subscribe subscribe;
  private final Duration shutdownTimeout;
  private final Runner runner;
  private final Link<ConsumeRequest, ConsumeResponse> link;
  private final Holdings holdings = new Holdings();

  /** From the handlers' threads. One turn of the loop takes all that has gathered. */
  private final Queue<Outbox.Entry> finished = new ConcurrentLinkedQueue<>();

  private final AtomicBoolean isTurnDue = new AtomicBoolean();
  private volatile CompletableFuture<String> live = new CompletableFuture<>();
  private Phase phase = Phase.WORKING;
  private Future<?> phaseLimit;
  private List<Attempt> resuming;

  /** Null unless the server has answered on this stream. */
  private String queue;

  private int prefetch;
  private boolean isCloseSent;
  private boolean hasWarned;

  Subscription(Connection connection, Subscribe.Builder source, WorkerOptions how, Runner runner) {
    this.connection = connection;
    this.runner = runner;
    subscribe =
        source
            .setPrefetch(how.prefetch)
            .setGrace(Waits.toProto(how.grace))
            .setMaxResponseBytes(Connection.MAX_RESPONSE_BYTES)
            .build();
    shutdownTimeout = how.shutdownTimeout;
    link = new Link<>(connection, BrokerGrpc.getConsumeMethod(), this);
  }

  /** For any thread. */
  void start() {
    connection.loop.execute(link::open);
  }

  /** For any thread. */
  void stop() {
    connection.loop.execute(() -> enterAndAdvance(Phase.DRAINING));
  }

  /** For any thread: gives the queue's name, as soon as a stream is subscribed. */
  CompletableFuture<String> live() {
    return live;
  }

  @Override
  public void opened() {
    // An ephemeral queue has gone with its stream, so there is nothing to take up again.
    resuming = subscribe.hasEphemeral() ? List.of() : holdings.toResume();
    Subscribe.Builder request = subscribe.toBuilder();
    resuming.forEach(attempt -> request.addResume(attempt.receipt));
    link.send(ConsumeRequest.newBuilder().setSubscribe(request).build());
    prefetch = subscribe.getPrefetch();
    isCloseSent = false;
  }

  @Override
  public void received(ConsumeResponse response) {
    if (response.hasSubscribed()) {
      subscribed(response.getSubscribed());
    }
    if (response.hasSettled()) {
      sendAgainLater(holdings.answered(response.getSettled()));
    }
    response.getDeliveriesList().forEach(this::take);
    for (Stop stop : response.getStopsList()) {
      boolean isLate = stop.getReason() == StopReason.STOP_REASON_TIMED_OUT;
      holdings.stop(stop.getReceipt(), isLate ? Cancellation.TIMED_OUT : Cancellation.CANCELLED);
    }
    holdings.applyCancellations();
    advance();
  }

  @Override
  public void ended(Failure failure, boolean wasOpen) {
    if (queue != null) {
      queue = null;
      live = new CompletableFuture<>();
    }
    holdings.outbox.rewind();
    if (failure.isRefusal()) {
      Connection.LOG.log(WARNING, "a worker has ended: {0}", failure.message());
      holdings.cancelAll(Cancellation.LEASE_LOST);
      end(failure);
    } else if (isCloseSent && failure.code() == Status.Code.OK) {
      end(null);
    } else {
      if (!hasWarned) {
        hasWarned = true;
        Connection.LOG.log(
            WARNING, "a worker is waiting for {0}: {1}", connection.address, failure.message());
      }
      link.openAfterBackoff();
      advance();
    }
  }

  private void subscribed(Subscribed answer) {
    for (int i = 0; i < resuming.size(); i++) {
      holdings.checked(resuming.get(i), answer.getResumed(i));
    }
    resuming = null;
    hasWarned = false;
    queue = answer.getQueue();
    live.complete(queue);
  }

  private void sendAgainLater(List<Outbox.Entry> entries) {
    if (!entries.isEmpty()) {
      Runnable again =
          () -> {
            entries.forEach(holdings.outbox::add);
            advance();
          };
      connection.loop.schedule(again, 1, SECONDS);
    }
  }

  private void take(Delivery delivery) {
    var attempt = new Attempt(delivery.getReceipt(), this);
    holdings.add(attempt);
    if (phase == Phase.WORKING) {
      runner.start(new Job(queue, delivery, attempt));
    } else {
      holdings.finished(attempt, Outcomes.release(attempt));
    }
  }

  /** For any thread. */
  void settle(Attempt attempt, Settlement settlement) {
    finished.add(new Outbox.Entry(attempt, settlement));
    if (!isTurnDue.getAndSet(true)) {
      connection.loop.execute(this::advance);
    }
  }

  /** For any thread. */
  void report(Attempt attempt) {
    connection.loop.execute(
        () -> {
          holdings.report(attempt);
          advance();
        });
  }

  private void advance() {
    isTurnDue.set(false);
    for (Outbox.Entry entry = finished.poll(); entry != null; entry = finished.poll()) {
      holdings.finished(entry.attempt(), entry.settlement());
    }
    // A full disk can put off the outcome of a job that has run.
    boolean awaitsAnswers = phase == Phase.DRAINING && queue != null && !holdings.isEmpty();
    if (phase != Phase.WORKING && holdings.isIdle() && !awaitsAnswers) {
      enter(Phase.CLOSING);
    }
    if (queue != null && !isCloseSent) {
      send();
    } else if (phase == Phase.CLOSING && !link.isOpen() && hasNothingToGiveBack()) {
      end(null);
    }
  }

  private boolean hasNothingToGiveBack() {
    return holdings.isEmpty() || subscribe.hasEphemeral();
  }

  private void send() {
    // The flow goes first, so that the credit of these settlements brings nothing unwanted.
    int room = Math.max(0, subscribe.getPrefetch() - holdings.lostButRunning());
    int wanted = phase == Phase.WORKING ? room : 0;
    if (wanted != prefetch) {
      prefetch = wanted;
      link.send(ConsumeRequest.newBuilder().setFlow(Flow.newBuilder().setPrefetch(wanted)).build());
    }
    Outbox outbox = holdings.outbox;
    for (SettleRequest next = outbox.nextRequest(); next != null; next = outbox.nextRequest()) {
      link.send(ConsumeRequest.newBuilder().setSettle(next).build());
    }
    if (outbox.isWindowFull()) {
      // Nothing can be sent until an answer brings the next turn, so handlers need not ask for one.
      isTurnDue.set(true);
    }
    if (phase == Phase.CLOSING && !outbox.hasUnsent()) {
      isCloseSent = true;
      link.send(ConsumeRequest.newBuilder().setClose(Close.getDefaultInstance()).build());
    }
  }

  private void enterAndAdvance(Phase next) {
    enter(next);
    advance();
  }

  /** Phases only go forward. */
  private void enter(Phase next) {
    if (next.compareTo(phase) <= 0) {
      return;
    }
    phase = next;
    if (phaseLimit != null) {
      phaseLimit.cancel(false);
    }
    switch (next) {
      case DRAINING -> {
        holdings.releaseUnstarted();
        if (!holdings.isIdle() && !subscribe.hasEphemeral()) {
          long seconds = shutdownTimeout.toSeconds();
          Connection.LOG.log(INFO, "stopping; running jobs get {0} s to finish", seconds);
        }
        limit(shutdownTimeout, () -> enterAndAdvance(Phase.CANCELLING));
      }
      case CANCELLING -> {
        holdings.cancelAll(Cancellation.SHUTDOWN);
        limit(CANCELLING_LIMIT, () -> enterAndAdvance(Phase.CLOSING));
      }
      case CLOSING -> limit(CLOSING_LIMIT, () -> end(null));
      default -> {
        queue = null;
        link.drop();
        runner.close();
      }
    }
  }

  private void limit(Duration limit, Runnable then) {
    phaseLimit = connection.loop.schedule(then, NANOSECONDS.convert(limit), NANOSECONDS);
  }

  private void end(Failure refusal) {
    if (phase != Phase.ENDED && !subscribe.hasEphemeral() && holdings.hasUnconfirmed()) {
      Connection.LOG.log(WARNING, "a worker has stopped with jobs unsettled, which may run again");
    }
    enter(Phase.ENDED);
    if (refusal == null) {
      live.completeExceptionally(Connection.closed());
      ended.complete(null);
    } else {
      live.completeExceptionally(refusal.toException());
      ended.completeExceptionally(refusal.toException());
    }
  }
}
