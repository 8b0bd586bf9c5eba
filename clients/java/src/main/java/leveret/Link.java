package leveret;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.util.concurrent.Future;

/** A two-way stream that can be opened again after it ends. It lives on the connection's loop. */
final class Link<Q, R> {
  interface Listener<R> {
    /** The stream has reached a server, so what is sent from now on may take effect. */
    void opened();

    void received(R response);

    /** The stream has ended, or could not be opened. After a clean end, the code is OK. */
    void ended(Failure failure, boolean wasOpen);
  }

  private static final int READ_AHEAD = 64;

  private final Connection connection;
  private final MethodDescriptor<Q, R> method;
  private final Listener<R> listener;
  private final Backoff backoff = new Backoff();
  private ClientCall<Q, R> call;
  private Future<?> retry;
  private boolean isOpen;
  private Failure lastFailure;

  Link(Connection connection, MethodDescriptor<Q, R> method, Listener<R> listener) {
    this.connection = connection;
    this.method = method;
    this.listener = listener;
  }

  boolean isOpen() {
    return isOpen;
  }

  /** Null if the server has answered since. */
  Failure lastFailure() {
    return lastFailure;
  }

  /** Does nothing if the stream is open, or on its way. */
  void open() {
    if (call == null && retry == null) {
      if (lastFailure != null) {
        // Left to itself, gRPC waits up to two minutes before it connects again.
        connection.channel.resetConnectBackoff();
      }
      call = connection.channel.newCall(method, CallOptions.DEFAULT.withExecutor(connection.loop));
      call.start(new Events(call), new Metadata());
      call.request(READ_AHEAD);
    }
  }

  void openAfterBackoff() {
    Runnable attempt =
        () -> {
          retry = null;
          open();
        };
    retry = connection.loop.schedule(attempt, backoff.nextMillis(), MILLISECONDS);
  }

  void send(Q request) {
    call.sendMessage(request);
  }

  /** Gives the stream up. The listener hears no more of it. */
  void drop() {
    if (retry != null) {
      retry.cancel(false);
    }
    if (call != null) {
      call.cancel("the client has left", null);
    }
    retry = null;
    call = null;
    isOpen = false;
  }

  private final class Events extends ClientCall.Listener<R> {
    private final ClientCall<Q, R> source;

    Events(ClientCall<Q, R> source) {
      this.source = source;
    }

    @Override
    public void onReady() {
      if (source == call && !isOpen) {
        isOpen = true;
        listener.opened();
      }
    }

    @Override
    public void onMessage(R response) {
      if (source == call) {
        lastFailure = null;
        backoff.reset();
        listener.received(response);
        source.request(1);
      }
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
      if (source == call) {
        final boolean wasOpen = isOpen;
        call = null;
        isOpen = false;
        lastFailure = Failure.of(status, trailers);
        listener.ended(lastFailure, wasOpen);
      }
    }
  }
}
