package leveret;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.Deadline;
import java.time.Duration;
import java.util.Locale;
import leveret.v1.JobsGrpc;
import leveret.v1.WaitJobRequest;

/** Waits for a job to end. */
final class Results {
  private Results() {}

  static byte[] waitFor(Connection connection, JobRef ref, Duration timeout) {
    Deadline deadline = Waits.deadlineAfter(timeout);
    String name = "job " + ref.id() + " of " + ref.queue();
    while (true) {
      leveret.v1.Job job;
      try {
        // The server answers at the deadline, so the call itself needs a little longer.
        job =
            connection
                .call(
                    JobsGrpc.getWaitJobMethod(),
                    () -> request(ref, deadline),
                    deadline.offset(1, SECONDS))
                .getJob();
      } catch (LeveretException.Unavailable e) {
        throw new LeveretException.Timeout("cannot tell how " + name + " is: " + e.getMessage());
      }
      switch (job.getState()) {
        case JOB_STATE_COMPLETED -> {
          return job.getResult().toByteArray();
        }
        case JOB_STATE_WAITING, JOB_STATE_DELAYED, JOB_STATE_RUNNING -> {
          if (deadline.isExpired()) {
            throw new LeveretException.Timeout(name + " is still " + describe(job));
          }
        }
        default -> throw new LeveretException.JobFailed(job, name + " is " + describe(job));
      }
    }
  }

  /** A wait that is longer than the server allows is made in parts. */
  private static WaitJobRequest request(JobRef ref, Deadline deadline) {
    long nanos = Math.min(deadline.timeRemaining(NANOSECONDS), Duration.ofDays(1).toNanos());
    return WaitJobRequest.newBuilder()
        .setQueue(ref.queue())
        .setId(ref.id())
        .setWait(Waits.toProto(Duration.ofNanos(Math.max(nanos, 1_000_000))))
        .build();
  }

  private static String describe(leveret.v1.Job job) {
    String state = job.getState().name().replace("JOB_STATE_", "").toLowerCase(Locale.ROOT);
    int errors = job.getErrorsCount();
    return errors == 0 ? state : state + ": " + job.getErrors(errors - 1).getReason();
  }
}
