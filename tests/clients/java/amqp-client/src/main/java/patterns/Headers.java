package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import java.util.List;
import java.util.Map;

/** Subscribers choose messages by all, or any, of some headers. */
public class Headers {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Connections.open()) {
      Channel channel = connection.createChannel();
      channel.exchangeDeclare("documents", BuiltinExchangeType.HEADERS);
      Subscribers subscribers = new Subscribers(connection);
      for (String match : List.of("all", "any")) {
        Map<String, Object> wanted = Map.of("x-match", match, "format", "pdf", "year", 2024);
        channel.queueBind(subscribers.add(match), "documents", "", wanted);
      }

      for (String format : List.of("pdf", "zip")) {
        for (int year : List.of(2023, 2024)) {
          BasicProperties properties =
              new BasicProperties.Builder().headers(Map.of("format", format, "year", year)).build();
          channel.basicPublish("documents", "", properties, (year + "." + format).getBytes(UTF_8));
        }
      }
      channel.basicPublish("documents", "", null, "no headers".getBytes(UTF_8));
      subscribers.drain(channel);
    }
  }
}
