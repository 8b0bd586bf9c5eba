package shop;

import java.util.Scanner;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Sends an order for each line of input: an action, an item and a quantity. */
@SpringBootApplication
public class Shop {
  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }

  @Bean
  CommandLineRunner till(RabbitTemplate template) {
    template.setReplyTimeout(60_000);
    return args -> {
      Scanner input = new Scanner(System.in);
      while (input.hasNext()) {
        String action = input.next();
        Order order = new Order(input.next(), input.nextInt());
        switch (action) {
          case "recall" -> template.convertAndSend("recalls", "", order);
          case "quote" ->
              System.out.println("quote: " + template.convertSendAndReceive("quotes", order));
          default -> template.convertAndSend("orders", "order." + action, order);
        }
      }
    };
  }
}
