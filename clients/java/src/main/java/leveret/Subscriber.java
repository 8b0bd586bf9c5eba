package leveret;

/** Takes the messages of a subscription, one at a time and in order. */
@FunctionalInterface
public interface Subscriber {
  /** What this throws is logged, and the message does not come again. */
  void receive(Job message) throws Exception;
}
