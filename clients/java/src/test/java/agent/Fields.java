package agent;

import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/** A command or a message, as it was read. An absent text is empty, and an absent flag false. */
record Fields(JsonObject json) {
  boolean has(String name) {
    return json.has(name);
  }

  String text(String name) {
    return has(name) ? json.get(name).getAsString() : "";
  }

  boolean flag(String name) {
    return has(name) && json.get(name).getAsBoolean();
  }

  int number(String name) {
    return json.get(name).getAsInt();
  }

  Duration millis(String name) {
    return Duration.ofMillis(json.get(name).getAsLong());
  }

  void ifNumber(String name, IntConsumer use) {
    if (has(name)) {
      use.accept(number(name));
    }
  }

  void ifMillis(String name, Consumer<Duration> use) {
    if (has(name)) {
      use.accept(millis(name));
    }
  }

  List<Fields> list(String name) {
    return json.getAsJsonArray(name).asList().stream()
        .map(item -> new Fields(item.getAsJsonObject()))
        .toList();
  }

  Map<String, Object> table(String name) {
    Map<String, Object> table = new HashMap<>();
    if (has(name)) {
      json.getAsJsonObject(name)
          .asMap()
          .forEach((key, value) -> table.put(key, plain(value.getAsJsonPrimitive())));
    }
    return table;
  }

  private static Object plain(JsonPrimitive value) {
    if (value.isNumber()) {
      return value.getAsLong();
    }
    return value.isBoolean() ? value.getAsBoolean() : value.getAsString();
  }
}
