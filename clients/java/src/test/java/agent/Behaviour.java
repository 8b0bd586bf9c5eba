package agent;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Map.entry;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import leveret.Handler;
import leveret.Job;
import leveret.Leveret;
import leveret.NoRetryException;
import leveret.RetryAfterException;

/** The handler of every scenario. A body's first word tells it what to do. */
record Behaviour(Leveret client) implements Handler {
  private static final int SHOWN_BYTES = 200;

  @Override
  public Object handle(Job job) throws Exception {
    announce(job);
    String[] words = job.text().split(" ", 2);
    String argument = words.length > 1 ? words[1] : "";
    return switch (words[0]) {
      case "echo" -> argument;
      case "big" -> "x".repeat(Integer.parseInt(argument));
      case "fail" -> throw new IOException(argument);
      case "panic" -> throw new StackOverflowError(argument);
      case "fatal" -> throw new NoRetryException(argument);
      case "later" ->
          throw new RetryAfterException(Duration.ofMillis(Long.parseLong(argument)), "later");
      case "gate" -> gate(job, Path.of(argument));
      case "progress" -> {
        for (int step = 1; step <= 100; step++) {
          job.progress(step, 100, "step " + step);
        }
        yield gate(job, Path.of(argument));
      }
      case "quit" -> {
        try {
          gate(job, Path.of(argument));
        } catch (InterruptedException cancelled) {
          Thread.currentThread().interrupt();
        }
        yield "quit";
      }
      case "hog" -> {
        while (!Files.exists(Path.of(argument))) {
          Thread.onSpinWait();
        }
        yield "hogged";
      }
      case "forward" -> {
        client.enqueue(argument, "child");
        yield null;
      }
      default -> null;
    };
  }

  private static String gate(Job job, Path file) throws InterruptedException {
    try {
      while (!Files.exists(file)) {
        Thread.sleep(10);
      }
      return "opened";
    } catch (InterruptedException cancelled) {
      Output.write(Map.of("event", "cancelled", "id", Long.toString(job.id())));
      throw cancelled;
    }
  }

  private static void announce(Job job) {
    byte[] body = job.body();
    Output.write(
        Map.ofEntries(
            entry("event", "started"),
            entry("id", Long.toString(job.id())),
            entry("queue", job.queue()),
            entry("body", new String(body, 0, Math.min(body.length, SHOWN_BYTES), UTF_8)),
            entry("size", body.length),
            entry("attempt", job.attempt()),
            entry("redelivered", job.redelivered()),
            entry("group", job.group()),
            entry("headers", job.headers()),
            entry("content_type", job.properties().getContentType()),
            entry("traceparent", job.traceparent()),
            entry("tracestate", job.tracestate())));
  }
}
