package patterns;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;

/** Sends one message with no properties, and closes at once. */
public class Send {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Connections.open();
        Channel channel = connection.createChannel()) {
      channel.queueDeclare("simple_queue", false, false, false, null);
      channel.basicPublish("", "simple_queue", null, "你好, Leveret".getBytes("UTF-8"));
    }
  }
}
