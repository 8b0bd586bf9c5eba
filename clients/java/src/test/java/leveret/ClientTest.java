package leveret;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import leveret.v1.GetQueueRequest;
import leveret.v1.JobState;
import leveret.v1.TopologyGrpc;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;

/** What the shared scenarios cannot see, because it is particular to Java. */
@Timeout(60)
@EnabledIfEnvironmentVariable(named = "LEVERET_URL", matches = ".+")
class ClientTest {
  private static final MessageOptions KEPT = MessageOptions.builder().keepOutcome(true).build();
  private static final Duration PATIENCE = Duration.ofSeconds(50);

  private final Leveret client = Leveret.connect();
  private final String queue = UUID.randomUUID().toString();

  @BeforeEach
  void declare() {
    client.declareQueue(queue);
  }

  @AfterEach
  void close() {
    client.close();
  }

  @Test
  void anInterruptThatWasIgnoredOrComesLateDoesNotReachTheNextJob() throws Exception {
    var started = new LinkedBlockingQueue<Job>();
    client.work(
        queue,
        job -> {
          if (job.text().equals("deaf")) {
            started.add(job);
            while (!Thread.currentThread().isInterrupted()) {
              Thread.onSpinWait();
            }
            return null;
          }
          return Thread.interrupted() ? "interrupted" : "calm";
        });
    JobRef deaf = client.enqueue(queue, "deaf");
    JobRef next = client.enqueue(queue, "next", KEPT);
    Job running = started.take();
    client.cancel(deaf);
    assertEquals("calm", new String(client.waitFor(next, PATIENCE), UTF_8));
    assertEquals(Cancellation.CANCELLED, running.cancellation().orElseThrow());

    var finished = new Attempt(null, null);
    finished.begin();
    finished.end();
    finished.cancel(Cancellation.CANCELLED);
    assertFalse(Thread.interrupted());
  }

  @Test
  void cancelledJobsThatHaveNotStartedNeverRun() throws Exception {
    var gate = new CompletableFuture<String>();
    var started = new LinkedBlockingQueue<String>();
    client.enqueue(queue, "first");
    JobRef second = client.enqueue(queue, "second", KEPT);
    client.work(
        queue,
        WorkerOptions.builder().prefetch(2).build(),
        job -> {
          started.add(job.text());
          return gate.get();
        });
    assertEquals("first", started.take());
    client.cancel(second);
    var failed =
        assertThrows(LeveretException.JobFailed.class, () -> client.waitFor(second, PATIENCE));
    assertEquals(JobState.JOB_STATE_CANCELLED, failed.job().getState());
    gate.complete(null);
    client.enqueue(queue, "third");
    assertEquals("third", started.take());
  }

  @Test
  void handlersThatOutstayTheirTimeLimitKeepFurtherJobsAway() throws Exception {
    var gate = new CompletableFuture<String>();
    var started = new LinkedBlockingQueue<Job>();
    client.work(
        queue,
        job -> {
          started.add(job);
          return gate.join();
        });
    var brief = MessageOptions.builder().timeLimit(Duration.ofSeconds(1)).maxAttempts(1).build();
    client.enqueue(queue, "stuck", brief);
    Job stuck = started.take();
    while (stuck.cancellation().isEmpty()) {
      Thread.sleep(10);
    }
    // This leaves after the worker has asked for no more jobs, and is answered only after a sync.
    client.declareQueue(queue + "-other");
    client.enqueue(queue + "-other", "sync");
    JobRef next = client.enqueue(queue, "next", KEPT);
    assertEquals(JobState.JOB_STATE_WAITING, client.get(next).getState());
    gate.complete("done");
    assertEquals("done", new String(client.waitFor(next, PATIENCE), UTF_8));
  }

  @Test
  void callbacksMayBlockOnTheClient() {
    var second = client.enqueueAsync(queue, "1").thenApply(first -> client.enqueue(queue, "2"));
    assertEquals(JobState.JOB_STATE_WAITING, client.get(second.join()).getState());
  }

  @Test
  void handlersMayCloseTheirOwnClient() {
    JobRef job = client.enqueue(queue, "last", KEPT);
    Leveret own = Leveret.connect();
    var wasCancelled = new AtomicBoolean();
    Handler handler =
        last -> {
          own.close();
          wasCancelled.set(last.cancellation().isPresent());
          return "closed";
        };
    own.work(queue, handler).runUntilStopped();
    assertFalse(wasCancelled.get());
    assertEquals("closed", new String(client.waitFor(job, PATIENCE), UTF_8));
    assertThrows(IllegalStateException.class, () -> own.work(queue, handler));
  }

  /** A program whose job lasts until its standard input ends. */
  static final class Program {
    public static void main(String[] arguments) {
      Handler handler =
          job -> {
            System.out.println("started");
            return System.in.readAllBytes();
          };
      var options = WorkerOptions.builder().prefetch(2).build();
      Leveret.connect().work(arguments[0], options, handler).runUntilStopped();
    }
  }

  @Test
  void sigtermLetsTheRunningJobFinishBeforeTheJvmExits() throws Exception {
    final JobRef running = client.enqueue(queue, "running", KEPT);
    JobRef unstarted = client.enqueue(queue, "unstarted");
    String java = System.getProperty("java.home") + "/bin/java";
    String classes = System.getProperty("java.class.path");
    Process program =
        new ProcessBuilder(java, "-cp", classes, Program.class.getName(), queue).start();
    try {
      assertEquals("started", program.inputReader().readLine());
      // Unlike Process.destroy, this leaves the pipes open.
      program.toHandle().destroy();
      while (client.get(unstarted).getState() != JobState.JOB_STATE_WAITING) {
        Thread.sleep(10);
      }
      program.outputWriter().append("finished").close();
      program.waitFor();
      assertEquals("finished", client.get(running).getResult().toStringUtf8());
    } finally {
      program.destroyForcibly();
    }
  }

  @Test
  void anInterruptedWaitThrowsAndStaysInterrupted() {
    JobRef job = client.enqueue(queue, "nobody works");
    Thread.currentThread().interrupt();
    assertThrows(LeveretException.Interrupted.class, () -> client.waitFor(job, PATIENCE));
    assertTrue(Thread.interrupted());
  }

  @Test
  void messagesAreFrozenWhenTheyAreAccepted() throws Exception {
    byte[] body = "before".getBytes(UTF_8);
    List<Object> items = new ArrayList<>(Arrays.asList(1L, 0.5, null, Instant.ofEpochSecond(7)));
    final Map<String, Object> expected = Map.of("table", Map.of("items", new ArrayList<>(items)));
    var options = MessageOptions.builder().header("table", Map.of("items", items)).build();
    client.enqueueAsync(queue, body, options);
    Arrays.fill(body, (byte) 0);
    items.clear();
    var seen = new CompletableFuture<Job>();
    client.work(queue, job -> seen.complete(job) ? null : "twice");
    assertEquals("before", seen.get().text());
    assertEquals(expected, seen.get().headers());
  }

  @Test
  void deeplyNestedHeadersFailOnlyTheirOwnMessage() {
    Object nested = "core";
    for (int i = 0; i < 24; i++) {
      nested = Map.of("in", nested);
    }
    MessageOptions deep = MessageOptions.builder().header("deep", nested).build();
    client.enqueueAsync(queue, "before");
    var refused = client.enqueueAsync(queue, "deep", deep).handle((job, error) -> error);
    client.enqueue(queue, "after");
    assertEquals("HEADERS_TOO_DEEP", ((LeveretException.Invalid) refused.join()).reason());
    var request = GetQueueRequest.newBuilder().setName(queue).build();
    var topology = TopologyGrpc.newBlockingStub(client.channel());
    assertEquals(2, topology.getQueue(request).getQueue().getWaiting());
  }
}
