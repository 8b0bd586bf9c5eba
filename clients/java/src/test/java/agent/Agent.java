package agent;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import leveret.ClientBuilder;
import leveret.JobRef;
import leveret.Leveret;
import leveret.LeveretException;
import leveret.MessageOptions;
import leveret.Worker;
import leveret.WorkerOptions;
import leveret.v1.ExchangeType;
import leveret.v1.QueueSettings;

/** Turns lines of JSON into calls of the library, as clients/scenarios/README.md describes. */
public final class Agent {
  private static final Object DONE = true;

  private final Leveret client;
  private final Behaviour behaviour;
  private volatile Worker worker;

  private Agent(Leveret client) {
    this.client = client;
    behaviour = new Behaviour(client);
  }

  public static void main(String[] arguments) throws IOException {
    ClientBuilder builder = Leveret.builder();
    if (arguments.length > 0) {
      builder.publishTimeout(Duration.ofMillis(Long.parseLong(arguments[0])));
    }
    var agent = new Agent(builder.build());
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      agent.begin(JsonParser.parseString(line).getAsJsonObject());
    }
  }

  private void begin(JsonObject json) {
    var command = new Fields(json);
    // Here, so that a "stop" on the next line finds it.
    Worker started = command.text("op").equals("work") ? work(command) : null;
    Runnable answer =
        () -> {
          try {
            Output.write(Map.of("n", json.get("n"), "ok", run(command, started)));
          } catch (RuntimeException error) {
            Output.write(Map.of("n", json.get("n"), "error", Output.describe(error)));
          }
        };
    var thread = new Thread(answer);
    thread.setDaemon(true);
    thread.start();
  }

  private Object run(Fields command, Worker started) {
    String queue = command.text("queue");
    String exchange = command.text("exchange");
    switch (command.text("op")) {
      case "declare_queue" -> client.declareQueue(queue, settings(command));
      case "declare_exchange" -> client.declareExchange(exchange, ExchangeType.EXCHANGE_TYPE_TOPIC);
      case "bind" -> client.bind(exchange, queue, command.text("pattern"));
      case "work" -> started.ended().join();
      case "stop" -> worker.stop();
      case "subscribe" -> client.subscribe(exchange, command.text("pattern"), behaviour::handle);
      case "cancel" -> client.cancel(job(command));
      default -> {
        return ask(command);
      }
    }
    return DONE;
  }

  private Object ask(Fields command) {
    return switch (command.text("op")) {
      case "publish" -> publish(command);
      case "request" -> {
        Duration timeout = command.millis("timeout_ms");
        yield text(client.request(command.text("queue"), command.text("body"), timeout));
      }
      case "wait" -> text(client.waitFor(job(command), command.millis("timeout_ms")));
      case "get" -> {
        String state = client.get(job(command)).getState().name();
        yield Map.of("state", state.replace("JOB_STATE_", "").toLowerCase(Locale.ROOT));
      }
      default -> throw new IllegalArgumentException("unknown op " + command.text("op"));
    };
  }

  private Worker work(Fields command) {
    WorkerOptions.Builder options = WorkerOptions.builder();
    command.ifNumber("concurrency", options::concurrency);
    command.ifNumber("prefetch", options::prefetch);
    command.ifMillis("grace_ms", options::grace);
    command.ifMillis("shutdown_ms", options::shutdownTimeout);
    worker = client.work(command.text("queue"), options.build(), behaviour);
    return worker;
  }

  private List<?> publish(Fields command) {
    List<CompletableFuture<?>> outcomes = new ArrayList<>();
    for (Fields message : command.list("messages")) {
      outcomes.add(send(message).handle(Agent::outcome));
    }
    if (command.flag("close")) {
      client.close();
    }
    return outcomes.stream().map(CompletableFuture::join).toList();
  }

  private CompletableFuture<JobRef> send(Fields message) {
    int pad = message.has("pad") ? message.number("pad") : 0;
    String body = message.text("body") + "x".repeat(pad);
    try {
      MessageOptions options = options(message);
      return message.has("queue")
          ? client.enqueueAsync(message.text("queue"), body, options)
          : client.publishAsync(
              message.text("exchange"), message.text("routing_key"), body, options);
    } catch (LeveretException error) {
      return CompletableFuture.failedFuture(error);
    }
  }

  private static Map<String, ?> outcome(JobRef job, Throwable error) {
    if (error != null) {
      return Map.of("error", Output.describe(error));
    }
    String id = Long.toString(job.id());
    return Map.of("ok", Map.of("queue", job.queue(), "id", id, "duplicate", job.duplicate()));
  }

  private static MessageOptions options(Fields message) {
    MessageOptions.Builder options =
        MessageOptions.builder()
            .headers(message.table("headers"))
            .trace(message.text("traceparent"), message.text("tracestate"))
            .contentType(message.text("content_type"))
            .group(message.text("group"))
            .uniqueKey(message.text("unique_key"))
            .idempotencyKey(message.text("idempotency_key"))
            .keepOutcome(message.flag("keep_outcome"))
            .allowUnroutable(message.flag("allow_unroutable"));
    message.ifMillis("delay_ms", options::delay);
    message.ifMillis("time_limit_ms", options::timeLimit);
    message.ifNumber("max_attempts", options::maxAttempts);
    return options.build();
  }

  private static QueueSettings settings(Fields command) {
    QueueSettings.Builder settings = QueueSettings.newBuilder();
    command.ifNumber("max_length", settings::setMaxLength);
    command.ifNumber("max_attempts", settings::setMaxAttempts);
    return settings.build();
  }

  private static JobRef job(Fields command) {
    return new JobRef(command.text("queue"), Long.parseUnsignedLong(command.text("id")));
  }

  private static String text(byte[] bytes) {
    return new String(bytes, UTF_8);
  }
}
