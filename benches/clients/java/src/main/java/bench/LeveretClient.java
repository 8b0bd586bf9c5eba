package bench;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import leveret.JobRef;
import leveret.Leveret;
import leveret.Worker;
import leveret.WorkerOptions;

/** Leveret's own library. */
final class LeveretClient implements Contender {
  private final Leveret client;

  LeveretClient(String url) {
    client = Leveret.connect(url);
  }

  @Override
  public void declare(String queue) {
    client.declareQueue(queue);
  }

  @Override
  public void enqueue(String queue, byte[] body, int count) {
    Queue<CompletableFuture<JobRef>> unconfirmed = new ArrayDeque<>();
    for (int i = 0; i < count; i++) {
      if (unconfirmed.size() == WINDOW) {
        unconfirmed.remove().join();
      }
      unconfirmed.add(client.enqueueAsync(queue, body));
    }
    unconfirmed.forEach(CompletableFuture::join);
  }

  @Override
  public void work(String queue, int count, int prefetch) {
    var left = new AtomicInteger(count);
    var done = new CompletableFuture<Void>();
    try (Worker worker =
        client.work(
            queue,
            WorkerOptions.builder().prefetch(prefetch).build(),
            job -> {
              if (left.decrementAndGet() == 0) {
                done.complete(null);
              }
              return null;
            })) {
      CompletableFuture.anyOf(done, worker.ended()).join();
    }
  }

  @Override
  public long length(String queue) {
    leveret.v1.Queue now = client.declareQueue(queue).getQueue();
    return now.getWaiting() + now.getHeld() + now.getDelayed() + now.getDead();
  }

  @Override
  public void close() {
    client.close();
  }
}
