package agent;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.util.Map;
import java.util.concurrent.CompletionException;
import leveret.LeveretException;

/** Writes the agent's answers and events. */
final class Output {
  private static final Gson GSON = new Gson();
  private static final Map<Class<?>, String> KINDS =
      Map.of(
          LeveretException.NotFound.class, "not_found",
          LeveretException.Invalid.class, "invalid",
          LeveretException.Unauthenticated.class, "unauthenticated",
          LeveretException.Denied.class, "denied",
          LeveretException.QueueFull.class, "queue_full",
          LeveretException.Unavailable.class, "unavailable",
          LeveretException.OutcomeUnknown.class, "outcome_unknown",
          LeveretException.Timeout.class, "timeout",
          LeveretException.JobFailed.class, "job_failed");

  private Output() {}

  static synchronized void write(Map<String, ?> line) {
    System.out.writeBytes((GSON.toJson(line) + "\n").getBytes(UTF_8));
    System.out.flush();
  }

  static Map<String, String> describe(Throwable thrown) {
    Throwable error = thrown instanceof CompletionException ? thrown.getCause() : thrown;
    return Map.of(
        "kind", KINDS.getOrDefault(error.getClass(), "other"),
        "reason", error instanceof LeveretException known ? known.reason() : "",
        "message", String.valueOf(error.getMessage()));
  }
}
