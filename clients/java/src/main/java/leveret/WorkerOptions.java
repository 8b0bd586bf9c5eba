package leveret;

import java.time.Duration;

/** How a worker runs its jobs. It is immutable. */
public final class WorkerOptions {
  static final WorkerOptions DEFAULTS = builder().build();

  final int concurrency;
  final int prefetch;
  final Duration grace;
  final Duration shutdownTimeout;

  private WorkerOptions(Builder builder) {
    concurrency = builder.concurrency;
    prefetch = builder.prefetch == 0 ? concurrency : builder.prefetch;
    grace = builder.grace;
    shutdownTimeout = builder.shutdownTimeout;
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Makes {@link WorkerOptions}. */
  public static final class Builder {
    private int concurrency = 1;
    private int prefetch;
    private Duration grace = Duration.ofSeconds(30);
    private Duration shutdownTimeout = Duration.ofSeconds(25);

    private Builder() {}

    /** How many jobs run at once, each on a thread of its own. The default is 1. */
    public Builder concurrency(int jobs) {
      concurrency = resumable("concurrency", jobs);
      return this;
    }

    /** How many jobs are held at once, running or not. The default is the concurrency. */
    public Builder prefetch(int jobs) {
      prefetch = resumable("prefetch", jobs);
      return this;
    }

    /** How long jobs stay held after the connection breaks. The default is 30 seconds. */
    public Builder grace(Duration grace) {
      this.grace = notNegative("grace", grace);
      return this;
    }

    /** How long a shutdown waits before it cancels running jobs. The default is 25 seconds. */
    public Builder shutdownTimeout(Duration timeout) {
      shutdownTimeout = notNegative("shutdown timeout", timeout);
      return this;
    }

    public WorkerOptions build() {
      return new WorkerOptions(this);
    }

    private static int resumable(String name, int jobs) {
      if (jobs < 1 || jobs > Holdings.MAX_RESUMED) {
        throw new LeveretException.Invalid(
            "the " + name + " must be from 1 to " + Holdings.MAX_RESUMED + ", but is " + jobs);
      }
      return jobs;
    }

    private static Duration notNegative(String name, Duration duration) {
      if (duration.isNegative()) {
        throw new LeveretException.Invalid("the " + name + " cannot be negative");
      }
      return duration;
    }
  }
}
