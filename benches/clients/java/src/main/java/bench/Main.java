package bench;

import java.util.List;
import java.util.Random;

/** Prints the seconds that one phase took. */
public final class Main {
  private static final String QUEUE = "jobs";
  private static final String WARM_UP_QUEUE = "warm-up";
  private static final int WARM_UP_ROUNDS = 4;
  private static final int WARM_UP_JOBS = 40_000;
  private static final int BODY_BYTES = 1024;

  private Main() {}

  public static void main(String[] arguments) throws Exception {
    if (arguments.length != 6
        || !List.of("leveret", "peer").contains(arguments[0])
        || !List.of("enqueue", "work").contains(arguments[1])
        || !arguments[4].equals("1")) {
      System.err.println("usage: bench leveret|peer enqueue|work URL COUNT 1 PREFETCH");
      System.exit(2);
    }
    String url = arguments[2];
    int count = Integer.parseInt(arguments[3]);
    int prefetch = Integer.parseInt(arguments[5]);
    try (Contender contender =
        arguments[0].equals("leveret") ? new LeveretClient(url) : new RabbitClient(url)) {
      System.out.println(run(contender, arguments[1].equals("work"), count, prefetch));
    }
  }

  private static double run(Contender contender, boolean isWork, int count, int prefetch)
      throws Exception {
    byte[] body = new byte[BODY_BYTES];
    new Random(1).nextBytes(body);
    contender.declare(WARM_UP_QUEUE);
    int warmUpJobs = Math.min(WARM_UP_JOBS, (count + 1) / 2);
    // In rounds, so that the compiler has also seen a phase begin and end.
    for (int round = 0; round < WARM_UP_ROUNDS; round++) {
      contender.enqueue(WARM_UP_QUEUE, body, warmUpJobs);
      contender.work(WARM_UP_QUEUE, warmUpJobs, prefetch);
    }
    contender.declare(QUEUE);
    expectLength(contender, isWork ? count : 0);

    long start = System.nanoTime();
    if (isWork) {
      contender.work(QUEUE, count, prefetch);
    } else {
      contender.enqueue(QUEUE, body, count);
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    expectLength(contender, isWork ? 0 : count);
    return seconds;
  }

  private static void expectLength(Contender contender, long expected) throws Exception {
    long length = contender.length(QUEUE);
    if (length != expected) {
      throw new IllegalStateException("the queue has " + length + " jobs, not " + expected);
    }
  }
}
