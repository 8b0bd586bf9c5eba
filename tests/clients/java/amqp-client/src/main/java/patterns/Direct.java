package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import java.util.List;

/** Subscribers choose messages by their exact routing key. */
public class Direct {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Connections.open()) {
      Channel channel = connection.createChannel();
      channel.exchangeDeclare("logs", BuiltinExchangeType.DIRECT);
      Subscribers subscribers = new Subscribers(connection);
      channel.queueBind(subscribers.add("pager"), "logs", "error");
      String console = subscribers.add("console");
      for (String level : List.of("info", "warning", "error")) {
        channel.queueBind(console, "logs", level);
      }

      for (String level : List.of("debug", "info", "error", "warning")) {
        channel.basicPublish("logs", level, null, level.getBytes(UTF_8));
      }
      subscribers.drain(channel);
    }
  }
}
