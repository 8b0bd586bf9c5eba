package bench;

import java.io.Closeable;

/** A client library with its server. */
interface Contender extends Closeable {
  /** The most jobs that are unconfirmed while enqueueing. */
  int WINDOW = 4000;

  void declare(String queue) throws Exception;

  /** Returns when each is confirmed. */
  void enqueue(String queue, byte[] body, int count) throws Exception;

  /** Runs one at a time, and acks each on its own. Returns when the worker has ended. */
  void work(String queue, int count, int prefetch) throws Exception;

  /** How many jobs the server has in the queue. */
  long length(String queue) throws Exception;
}
