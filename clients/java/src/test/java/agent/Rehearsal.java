package agent;

import com.google.gson.JsonParser;
import java.time.Duration;
import leveret.Leveret;
import leveret.LeveretException;
import leveret.MessageOptions;

/** Loads the classes that an agent needs, so that the JVM can archive them. */
public final class Rehearsal {
  private Rehearsal() {}

  public static void main(String[] arguments) {
    new Fields(JsonParser.parseString("{\"n\": 1}").getAsJsonObject()).number("n");
    try (Leveret client = Leveret.connect()) {
      client.declareQueue("rehearsal");
      client.work("rehearsal", new Behaviour(client));
      var kept = MessageOptions.builder().keepOutcome(true).header("n", 1).build();
      client.waitFor(client.enqueue("rehearsal", "echo hi", kept), Duration.ofMinutes(1));
      client.enqueue("no such queue", "hi");
    } catch (LeveretException.NotFound expected) {
      Output.write(Output.describe(expected));
    }
  }
}
