package patterns;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import java.util.List;

/** Subscribers choose messages by patterns of routing keys. */
public class Topic {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Connections.open()) {
      Channel channel = connection.createChannel();
      channel.exchangeDeclare("events", BuiltinExchangeType.TOPIC);
      Subscribers subscribers = new Subscribers(connection);
      channel.queueBind(subscribers.add("search"), "events", "item.*");
      String audit = subscribers.add("audit");
      channel.queueBind(audit, "events", "item.#");
      channel.queueBind(audit, "events", "#.delete");

      for (String key :
          List.of("item", "item.insert", "item.price.update", "item.delete", "user.delete", "x")) {
        channel.basicPublish("events", key, null, key.getBytes(UTF_8));
      }
      subscribers.drain(channel);
    }
  }
}
