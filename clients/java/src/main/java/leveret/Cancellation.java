package leveret;

/** Why a handler should stop. */
public enum Cancellation {
  /** Someone cancelled the job. */
  CANCELLED,
  /** The job ran past its time limit, and this attempt has failed. */
  TIMED_OUT,
  /** The worker no longer holds the job, and another may be running it. */
  LEASE_LOST,
  /** The worker is shutting down, and has waited long enough. The job keeps its attempt. */
  SHUTDOWN
}
