package bench;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;

/** RabbitMQ's Java client on a quorum queue, with asynchronous confirms, the fastest kind. */
final class RabbitClient implements Contender {
  private final Connection connection;

  RabbitClient(String url) throws Exception {
    var factory = new ConnectionFactory();
    // This client would read a closing slash as a virtual host with an empty name.
    factory.setUri(url.replaceFirst("/$", ""));
    connection = factory.newConnection();
  }

  @Override
  public void declare(String queue) throws Exception {
    try (Channel channel = connection.createChannel()) {
      channel.queueDeclare(queue, true, false, false, Map.of("x-queue-type", "quorum"));
    }
  }

  @Override
  public void enqueue(String queue, byte[] body, int count) throws Exception {
    try (Channel channel = connection.createChannel()) {
      var window = new Window();
      channel.confirmSelect();
      channel.addConfirmListener(window::answered, window::answered);
      for (int i = 0; i < count; i++) {
        window.enter(channel.getNextPublishSeqNo());
        channel.basicPublish("", queue, MessageProperties.MINIMAL_PERSISTENT_BASIC, body);
      }
      channel.waitForConfirmsOrDie();
    }
  }

  @Override
  public void work(String queue, int count, int prefetch) throws Exception {
    try (Channel channel = connection.createChannel()) {
      var left = new CountDownLatch(count);
      channel.basicQos(prefetch);
      String tag =
          channel.basicConsume(
              queue,
              false,
              (consumer, delivery) -> {
                channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
                left.countDown();
              },
              consumer -> {});
      left.await();
      // A channel that is only closed may drop its last acks, and their jobs come again.
      channel.basicCancel(tag);
    }
  }

  @Override
  public long length(String queue) throws Exception {
    try (Channel channel = connection.createChannel()) {
      return channel.messageCount(queue);
    }
  }

  @Override
  public void close() throws IOException {
    connection.close();
  }

  /** The numbers of the messages that are not yet confirmed. */
  private static final class Window {
    private final Semaphore room = new Semaphore(WINDOW);
    private final NavigableSet<Long> unconfirmed = new TreeSet<>();

    void enter(long number) throws InterruptedException {
      room.acquire();
      synchronized (this) {
        unconfirmed.add(number);
      }
    }

    synchronized void answered(long number, boolean andEarlier) {
      Set<Long> answered = unconfirmed.subSet(andEarlier ? 0 : number, true, number, true);
      room.release(answered.size());
      answered.clear();
    }
  }
}
