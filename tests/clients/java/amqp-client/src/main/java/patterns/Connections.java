package patterns;

import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.io.IOException;
import java.util.concurrent.TimeoutException;

/** How every program here logs in. */
final class Connections {
  private Connections() {}

  static Connection open() throws IOException, TimeoutException {
    ConnectionFactory factory = new ConnectionFactory();
    factory.setHost("127.0.0.1");
    factory.setPort(Integer.getInteger("port", ConnectionFactory.DEFAULT_AMQP_PORT));
    factory.setVirtualHost("/itcast");
    factory.setUsername("heima");
    factory.setPassword(System.getProperty("password"));
    return factory.newConnection();
  }
}
