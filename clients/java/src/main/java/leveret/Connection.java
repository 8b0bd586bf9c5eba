package leveret;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.CallOptions;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ClientCalls;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** A client's channel, and the threads that serve it. */
final class Connection {
  static final System.Logger LOG = System.getLogger("leveret");

  /** Enough for the largest body that a server can be set to take. */
  static final int MAX_RESPONSE_BYTES = 513 << 20;

  final Address address;
  final ManagedChannel channel;

  /** The one thread that touches streams and their state. It never runs the program's code. */
  final ScheduledThreadPoolExecutor loop;

  /** Completes the futures that the program holds, since its callbacks may block. */
  final ExecutorService callbacks = Executors.newCachedThreadPool(daemons("leveret-callback"));

  Connection(Address address, ManagedChannelBuilder<?> builder) {
    this.address = address;
    channel =
        builder
            .maxInboundMessageSize(MAX_RESPONSE_BYTES)
            .keepAliveTime(15, SECONDS)
            .keepAliveTimeout(20, SECONDS)
            .disableRetry()
            .build();
    loop =
        new ScheduledThreadPoolExecutor(
            1, daemons("leveret-loop"), new ThreadPoolExecutor.DiscardPolicy());
    loop.setRemoveOnCancelPolicy(true);
    loop.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
  }

  static ThreadFactory daemons(String name) {
    var count = new AtomicInteger();
    return task -> {
      var thread = new Thread(task, name + "-" + count.incrementAndGet());
      thread.setDaemon(true);
      return thread;
    };
  }

  static IllegalStateException closed() {
    return new IllegalStateException("the Leveret client is closed");
  }

  /** Makes a call that is harmless to repeat, until the server answers or the deadline passes. */
  <Q, R> R call(MethodDescriptor<Q, R> method, Supplier<Q> request, Deadline deadline) {
    CallOptions options = CallOptions.DEFAULT.withDeadline(deadline);
    var backoff = new Backoff();
    while (!channel.isShutdown()) {
      try {
        return ClientCalls.blockingUnaryCall(channel, method, options, request.get());
      } catch (StatusRuntimeException e) {
        Failure failure = Failure.of(e.getStatus(), e.getTrailers());
        if (Thread.currentThread().isInterrupted()) {
          throw Waits.interrupted();
        } else if (failure.isRefusal() || Context.current().isCancelled()) {
          throw failure.toException();
        }
        pause(Math.min(backoff.nextMillis(), deadline.timeRemaining(MILLISECONDS) + 1));
        if (deadline.isExpired()) {
          throw unavailable(failure);
        }
        channel.resetConnectBackoff();
      }
    }
    throw closed();
  }

  /** The failure is the last one seen, or null if the server has only been silent. */
  LeveretException unavailable(Failure last) {
    return new LeveretException.Unavailable(last == null ? "" : last.reason(), noAnswer(last));
  }

  String noAnswer(Failure last) {
    return address + " did not answer in time" + (last == null ? "" : ": " + last.message());
  }

  /** Gives running callbacks a moment, since the JVM does not wait for their threads. */
  void close() {
    channel.shutdownNow();
    loop.shutdown();
    callbacks.shutdown();
    try {
      callbacks.awaitTermination(1, SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static void pause(long millis) {
    try {
      MILLISECONDS.sleep(millis);
    } catch (InterruptedException e) {
      throw Waits.interrupted();
    }
  }
}
