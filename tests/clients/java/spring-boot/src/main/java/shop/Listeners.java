package shop;

import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.listener.ConsumeOkEvent;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/** The receiving side, which prints what happens to it. */
@Component
class Listeners {
  private static final int PRICE = 25;

  @RabbitListener(queues = "shipping")
  void ship(Order order) {
    System.out.println("shipping: " + order);
  }

  @RabbitListener(queues = "#{dashboard.name}")
  void show(Order order) {
    System.out.println("dashboard: " + order);
  }

  @RabbitListener(queues = "quotes")
  int quote(Order order) {
    return order.quantity() * PRICE;
  }

  @EventListener
  void subscribed(ConsumeOkEvent event) {
    System.out.println("listening: " + event.getQueue());
  }
}
