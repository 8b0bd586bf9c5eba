package leveret;

/**
 * Names a job that the server has stored.
 *
 * @param queue empty for a message to a named exchange, whose copies share the id
 * @param id 0 for a message that was discarded as unroutable
 * @param duplicate whether its unique key or idempotency key matched; the id is then the earlier
 *     job's
 */
public record JobRef(String queue, long id, boolean duplicate) {
  /** Names a job by its queue and its id. */
  public JobRef(String queue, long id) {
    this(queue, id, false);
  }
}
