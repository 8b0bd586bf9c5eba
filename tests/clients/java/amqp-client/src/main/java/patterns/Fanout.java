package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;

/** Every subscriber gets every message, whatever its routing key. */
public class Fanout {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Connections.open()) {
      Channel channel = connection.createChannel();
      channel.exchangeDeclare("news", BuiltinExchangeType.FANOUT);
      Subscribers subscribers = new Subscribers(connection);
      channel.queueBind(subscribers.add("mail"), "news", "");
      channel.queueBind(subscribers.add("sms"), "news", "ignored");

      channel.basicPublish("news", "", null, "rain".getBytes(UTF_8));
      channel.basicPublish("news", "sport", null, "goal".getBytes(UTF_8));
      subscribers.drain(channel);
    }
  }
}
