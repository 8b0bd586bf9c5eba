package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.DeliverCallback;
import java.io.IOException;
import java.util.concurrent.CountDownLatch;

/** A client asks a server for the squares of the arguments, and prints each reply by its id. */
public class RequestReply {
  private static final String QUEUE = "rpc_queue";

  public static void main(String[] args) throws Exception {
    try (Connection server = Connections.open();
        Connection client = Connections.open()) {
      serve(server.createChannel());
      ask(client.createChannel(), args);
    }
  }

  private static void serve(Channel channel) throws IOException {
    channel.queueDeclare(QUEUE, false, false, false, null);
    channel.basicQos(1);
    DeliverCallback answer =
        (tag, request) -> {
          int number = Integer.parseInt(new String(request.getBody(), UTF_8));
          byte[] square = String.valueOf(number * number).getBytes(UTF_8);
          BasicProperties asked = request.getProperties();
          BasicProperties reply =
              new BasicProperties.Builder().correlationId(asked.getCorrelationId()).build();
          channel.basicAck(request.getEnvelope().getDeliveryTag(), false);
          channel.basicPublish("", asked.getReplyTo(), reply, square);
        };
    channel.basicConsume(QUEUE, false, answer, tag -> {});
  }

  private static void ask(Channel channel, String[] numbers)
      throws IOException, InterruptedException {
    String replies = channel.queueDeclare().getQueue();
    CountDownLatch answered = new CountDownLatch(numbers.length);
    DeliverCallback print =
        (tag, reply) -> {
          String id = reply.getProperties().getCorrelationId();
          System.out.println(id + ": " + new String(reply.getBody(), UTF_8));
          answered.countDown();
        };
    channel.basicConsume(replies, true, print, tag -> {});
    for (String number : numbers) {
      BasicProperties request =
          new BasicProperties.Builder().correlationId("square-" + number).replyTo(replies).build();
      channel.basicPublish("", QUEUE, request, number.getBytes(UTF_8));
    }
    answered.await();
  }
}
