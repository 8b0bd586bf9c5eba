package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.DeliverCallback;
import java.io.IOException;
import java.util.concurrent.CountDownLatch;

/** Two workers share ten messages. The argument is {@code auto-ack} or {@code manual-ack}. */
public class WorkQueue {
  private static final String QUEUE = "work_queue";
  private static final int MESSAGES = 10;

  public static void main(String[] args) throws Exception {
    boolean autoAck = args[0].equals("auto-ack");
    CountDownLatch done = new CountDownLatch(MESSAGES);
    try (Connection first = Connections.open();
        Connection second = Connections.open();
        Connection producer = Connections.open()) {
      work("first", first.createChannel(), autoAck, done);
      work("second", second.createChannel(), autoAck, done);
      Channel channel = producer.createChannel();
      for (int number = 1; number <= MESSAGES; number++) {
        channel.basicPublish("", QUEUE, null, String.valueOf(number).getBytes(UTF_8));
      }
      done.await();
    }
  }

  private static void work(String name, Channel channel, boolean autoAck, CountDownLatch done)
      throws IOException {
    channel.queueDeclare(QUEUE, true, false, false, null);
    DeliverCallback handle =
        (tag, delivery) -> {
          System.out.println(name + ": " + new String(delivery.getBody(), UTF_8));
          if (!autoAck) {
            channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
          }
          done.countDown();
        };
    channel.basicConsume(QUEUE, autoAck, handle, tag -> {});
  }
}
