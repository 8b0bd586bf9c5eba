package shop;

import org.springframework.amqp.core.AnonymousQueue;
import org.springframework.amqp.core.Binding;
import org.springframework.amqp.core.BindingBuilder;
import org.springframework.amqp.core.FanoutExchange;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.TopicExchange;
import org.springframework.amqp.support.converter.JacksonJsonMessageConverter;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** What Spring declares each time that it connects. */
@Configuration
class Topology {
  @Bean
  MessageConverter json() {
    return new JacksonJsonMessageConverter();
  }

  @Bean
  TopicExchange orders() {
    return new TopicExchange("orders");
  }

  @Bean
  FanoutExchange recalls() {
    return new FanoutExchange("recalls");
  }

  @Bean
  Queue shipping() {
    return new Queue("shipping");
  }

  @Bean
  Queue quotes() {
    return new Queue("quotes");
  }

  /** It ends with its connection, so after a restart it has to be declared and bound again. */
  @Bean
  Queue dashboard() {
    return new AnonymousQueue();
  }

  @Bean
  Binding paidOrdersToShipping() {
    return BindingBuilder.bind(shipping()).to(orders()).with("*.paid");
  }

  @Bean
  Binding recallsToShipping() {
    return BindingBuilder.bind(shipping()).to(recalls());
  }

  @Bean
  Binding recallsToDashboard() {
    return BindingBuilder.bind(dashboard()).to(recalls());
  }
}
