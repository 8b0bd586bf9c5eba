package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.DeliverCallback;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/** Consumers that print what they get, each from a queue that the server names. */
final class Subscribers {
  private final Connection connection;
  private final List<String> queues = new ArrayList<>();
  private final Semaphore finished = new Semaphore(0);

  Subscribers(Connection connection) {
    this.connection = connection;
  }

  /** Starts a consumer, and returns its queue for the caller to bind. */
  String add(String name) throws IOException {
    Channel channel = connection.createChannel();
    String queue = channel.queueDeclare().getQueue();
    DeliverCallback print =
        (tag, delivery) -> {
          if (delivery.getBody().length == 0) {
            finished.release();
          } else {
            System.out.println(name + ": " + new String(delivery.getBody(), UTF_8));
          }
        };
    channel.basicConsume(queue, true, print, tag -> {});
    queues.add(queue);
    return queue;
  }

  /** Waits for all that the channel has published, by sending an empty message behind it. */
  void drain(Channel publisher) throws IOException, InterruptedException {
    for (String queue : queues) {
      publisher.basicPublish("", queue, null, null);
    }
    finished.acquire(queues.size());
  }
}
