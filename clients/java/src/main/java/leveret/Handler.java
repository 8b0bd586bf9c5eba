package leveret;

/** Does a job. When the job should stop, its thread is interrupted. */
@FunctionalInterface
public interface Handler {
  /**
   * Returning acks the job, and throwing fails it.
   *
   * @return the job's result: a {@code String}, a {@code byte[]}, or null for none
   */
  Object handle(Job job) throws Exception;
}
