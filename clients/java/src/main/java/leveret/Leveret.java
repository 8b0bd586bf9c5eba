package leveret;

import com.google.protobuf.ByteString;
import io.grpc.Channel;
import io.grpc.MethodDescriptor;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import leveret.v1.BindRequest;
import leveret.v1.CancelJobRequest;
import leveret.v1.DeclareExchangeRequest;
import leveret.v1.DeclareQueueRequest;
import leveret.v1.DeclareQueueResponse;
import leveret.v1.ExchangeType;
import leveret.v1.GetJobRequest;
import leveret.v1.JobState;
import leveret.v1.JobsGrpc;
import leveret.v1.Message;
import leveret.v1.QueueSettings;
import leveret.v1.Subscribe;
import leveret.v1.TopologyGrpc;

/**
 * A client of one Leveret server. It is safe for many threads, and a program needs only one.
 *
 * <p>Its calls throw {@link LeveretException}. A text body is sent as UTF-8.
 */
public final class Leveret implements AutoCloseable {
  private static final WorkerOptions SUBSCRIBING = WorkerOptions.builder().prefetch(100).build();

  private final Connection connection;
  private final Duration callTimeout;
  private final Publisher publisher;
  private final Requests requests;
  private final Set<Worker> workers = new HashSet<>();
  private boolean isClosed;

  Leveret(Connection connection, Duration publishTimeout, Duration callTimeout) {
    this.connection = connection;
    this.callTimeout = callTimeout;
    publisher = new Publisher(connection, publishTimeout);
    requests = new Requests(connection, publisher);
  }

  /** A client of the server in {@code LEVERET_URL}, or else of {@code http://127.0.0.1:50051}. */
  public static Leveret connect() {
    return builder().build();
  }

  /** A client of the server at {@code http[s]://[user[:password]@]host:port[/vhost]}. */
  public static Leveret connect(String url) {
    return builder().url(url).build();
  }

  public static ClientBuilder builder() {
    return new ClientBuilder(System.getenv());
  }

  /** Returns once the job is on disk. */
  public JobRef enqueue(String queue, String body, MessageOptions... options) {
    return Waits.get(enqueueAsync(queue, body, options));
  }

  /** Returns once the job is on disk. */
  public JobRef enqueue(String queue, byte[] body, MessageOptions... options) {
    return Waits.get(enqueueAsync(queue, body, options));
  }

  /** Does not wait for the disk, and blocks only while 32 MiB are unconfirmed. Order is kept. */
  public CompletableFuture<JobRef> enqueueAsync(
      String queue, String body, MessageOptions... options) {
    return publishAsync("", queue, body, options);
  }

  /** Does not wait for the disk, and blocks only while 32 MiB are unconfirmed. Order is kept. */
  public CompletableFuture<JobRef> enqueueAsync(
      String queue, byte[] body, MessageOptions... options) {
    return publishAsync("", queue, body, options);
  }

  /** Like {@code enqueue}, through an exchange. */
  public JobRef publish(String exchange, String key, String body, MessageOptions... options) {
    return Waits.get(publishAsync(exchange, key, body, options));
  }

  /** Like {@code enqueue}, through an exchange. */
  public JobRef publish(String exchange, String key, byte[] body, MessageOptions... options) {
    return Waits.get(publishAsync(exchange, key, body, options));
  }

  /** Like {@code enqueueAsync}, through an exchange. */
  public CompletableFuture<JobRef> publishAsync(
      String exchange, String key, String body, MessageOptions... options) {
    return send(exchange, key, ByteString.copyFromUtf8(body), MessageOptions.merge(options));
  }

  /** Like {@code enqueueAsync}, through an exchange. */
  public CompletableFuture<JobRef> publishAsync(
      String exchange, String key, byte[] body, MessageOptions... options) {
    return send(exchange, key, ByteString.copyFrom(body), MessageOptions.merge(options));
  }

  /** Starts a worker that runs one job at a time. */
  public Worker work(String queue, Handler handler) {
    return work(queue, WorkerOptions.DEFAULTS, handler);
  }

  /** Starts a worker, and returns at once. */
  public Worker work(String queue, WorkerOptions options, Handler handler) {
    Objects.requireNonNull(handler, "handler");
    var runner = new Runner(handler, options.concurrency, publisher);
    return start(Subscribe.newBuilder().setQueue(queue), options, runner);
  }

  /**
   * Listens to an exchange, from when this returns until the worker is closed. What is published
   * while the connection is broken is missed.
   */
  public Worker subscribe(String exchange, String pattern, Subscriber subscriber) {
    Subscribe.Builder source = Subscribe.newBuilder();
    source.getEphemeralBuilder().addBindingsBuilder().setExchange(exchange).setRoutingKey(pattern);
    Worker worker = start(source, SUBSCRIBING, Runner.of(subscriber));
    try {
      Waits.get(worker.subscription.live(), Waits.deadlineAfter(callTimeout));
      return worker;
    } catch (TimeoutException e) {
      worker.stop();
      throw connection.unavailable(null);
    } catch (LeveretException e) {
      worker.stop();
      throw e;
    }
  }

  /** Enqueues a job, and returns the reply of the worker that does it. */
  public byte[] request(String queue, String body, Duration timeout, MessageOptions... options) {
    return ask(queue, ByteString.copyFromUtf8(body), timeout, MessageOptions.merge(options));
  }

  /** Enqueues a job, and returns the reply of the worker that does it. */
  public byte[] request(String queue, byte[] body, Duration timeout, MessageOptions... options) {
    return ask(queue, ByteString.copyFrom(body), timeout, MessageOptions.merge(options));
  }

  /**
   * Waits for a job to complete, and returns its result. Enqueue it with {@code keepOutcome}.
   *
   * @throws LeveretException.JobFailed if it ended in another way
   * @throws LeveretException.Timeout if it has not ended in time
   */
  public byte[] waitFor(JobRef job, Duration timeout) {
    return Results.waitFor(connection, job, timeout);
  }

  /** Looks a job up: its state, attempts, errors, progress and result. */
  public leveret.v1.Job get(JobRef job) {
    var request = GetJobRequest.newBuilder().setQueue(job.queue()).setId(job.id());
    return call(JobsGrpc.getGetJobMethod(), request.build()).getJob();
  }

  /** Removes a waiting job, or interrupts a running one. Returns the state that it is now in. */
  public JobState cancel(JobRef job) {
    var request = CancelJobRequest.newBuilder().setQueue(job.queue()).setId(job.id());
    return call(JobsGrpc.getCancelJobMethod(), request.build()).getState();
  }

  /** Creates a durable queue, unless it exists. */
  public DeclareQueueResponse declareQueue(String name) {
    return declareQueue(name, QueueSettings.getDefaultInstance());
  }

  /** The settings apply only to a new queue. The answer lists those that an old one lacks. */
  public DeclareQueueResponse declareQueue(String name, QueueSettings settings) {
    var request = DeclareQueueRequest.newBuilder().setName(name).setSettings(settings);
    return call(TopologyGrpc.getDeclareQueueMethod(), request.build());
  }

  /** Creates a durable exchange, unless it exists. */
  public void declareExchange(String name, ExchangeType type) {
    var request = DeclareExchangeRequest.newBuilder().setName(name).setType(type);
    call(TopologyGrpc.getDeclareExchangeMethod(), request.build());
  }

  /** Routes to a queue those of an exchange's messages that match a key or a topic pattern. */
  public void bind(String exchange, String queue, String pattern) {
    var request = BindRequest.newBuilder().setExchange(exchange).setQueue(queue);
    call(TopologyGrpc.getBindMethod(), request.setRoutingKey(pattern).build());
  }

  /** For the stubs in {@code leveret.v1}. It adds this client's login and virtual host. */
  public Channel channel() {
    return connection.channel;
  }

  /** Shuts the workers down gracefully, waits for every message's answer, and disconnects. */
  @Override
  public void close() {
    List<Worker> running;
    synchronized (workers) {
      isClosed = true;
      running = List.copyOf(workers);
    }
    running.forEach(Worker::stop);
    Runnable finish =
        () -> {
          running.forEach(Worker::close);
          publisher.close();
          requests.close();
          connection.close();
        };
    // A handler that closes its client cannot wait for itself, and its job is yet to be settled.
    if (running.stream().anyMatch(Worker::ownsThisThread)) {
      new Thread(finish, "leveret-close").start();
    } else {
      finish.run();
    }
  }

  @Override
  public String toString() {
    return "Leveret at " + connection.address;
  }

  private CompletableFuture<JobRef> send(
      String exchange, String key, ByteString body, MessageOptions options) {
    Message message = options.toMessage(exchange, key, body).build();
    return publisher.publish(message, options.allowsUnroutable());
  }

  private byte[] ask(String queue, ByteString body, Duration timeout, MessageOptions options) {
    Message.Builder message = options.toMessage("", queue, body);
    return requests.request(message, options.allowsUnroutable(), timeout);
  }

  private <Q, R> R call(MethodDescriptor<Q, R> method, Q request) {
    return connection.call(method, () -> request, Waits.deadlineAfter(callTimeout));
  }

  private Worker start(Subscribe.Builder source, WorkerOptions options, Runner runner) {
    synchronized (workers) {
      if (isClosed) {
        throw Connection.closed();
      }
      workers.removeIf(worker -> worker.subscription.ended.isDone());
      Worker worker = Worker.start(connection, source, options, runner);
      workers.add(worker);
      return worker;
    }
  }
}
