package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.util.concurrent.CountDownLatch;

/** Prints one message from {@link Send}, and then how many are left. */
public class Receive {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Connections.open()) {
      Channel channel = connection.createChannel();
      channel.queueDeclare("simple_queue", false, false, false, null);
      CountDownLatch received = new CountDownLatch(1);
      channel.basicConsume(
          "simple_queue",
          true,
          new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(
                String tag, Envelope envelope, BasicProperties properties, byte[] body) {
              System.out.println("body: " + new String(body, UTF_8));
              System.out.println("routing key: " + envelope.getRoutingKey());
              System.out.println("no properties: " + properties.equals(new BasicProperties()));
              received.countDown();
            }
          });
      received.await();
      // Closing would put back a message that had not been acked.
      channel.close();
      System.out.println("left: " + connection.createChannel().messageCount("simple_queue"));
    }
  }
}
