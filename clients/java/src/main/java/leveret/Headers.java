package leveret;

import com.google.protobuf.ByteString;
import com.google.protobuf.Timestamp;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import leveret.v1.Value;
import leveret.v1.ValueList;
import leveret.v1.ValueTable;

/** Translates between Java's values and those of headers. */
final class Headers {
  static final String TRACEPARENT = "traceparent";
  static final String TRACESTATE = "tracestate";

  /** Past the server's own limit, and short of a depth at which it cannot decode a request. */
  private static final int MAX_DEPTH = 24;

  private Headers() {}

  static Value encode(Object value) {
    return encode(value, 0);
  }

  private static Value encode(Object value, int depth) {
    if (depth > MAX_DEPTH) {
      throw new LeveretException.Invalid("HEADERS_TOO_DEEP", "a header is nested too deeply");
    }
    Value.Builder encoded = Value.newBuilder();
    if (value instanceof CharSequence text) {
      encoded.setStringValue(text.toString());
    } else if (value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte) {
      encoded.setIntValue(((Number) value).longValue());
    } else if (value instanceof Double || value instanceof Float) {
      encoded.setDoubleValue(((Number) value).doubleValue());
    } else if (value instanceof Boolean flag) {
      encoded.setBoolValue(flag);
    } else if (value instanceof byte[] bytes) {
      encoded.setBytesValue(ByteString.copyFrom(bytes));
    } else if (value instanceof Instant time) {
      encoded.setTimestampValue(toProto(time));
    } else if (value instanceof Collection<?> items) {
      ValueList.Builder list = encoded.getListValueBuilder();
      items.forEach(item -> list.addValues(encode(item, depth + 1)));
    } else if (value instanceof Map<?, ?> entries) {
      ValueTable.Builder table = encoded.getTableValueBuilder();
      entries.forEach((name, item) -> table.putFields(name.toString(), encode(item, depth + 1)));
    } else if (value != null) {
      throw new LeveretException.Invalid("a header cannot be a " + value.getClass().getName());
    }
    return encoded.build();
  }

  static Map<String, Object> decode(Map<String, Value> table) {
    var decoded = new LinkedHashMap<String, Object>();
    table.forEach((name, value) -> decoded.put(name, decode(value)));
    return Collections.unmodifiableMap(decoded);
  }

  private static Object decode(Value value) {
    return switch (value.getKindCase()) {
      case STRING_VALUE -> value.getStringValue();
      case INT_VALUE -> value.getIntValue();
      case DOUBLE_VALUE -> value.getDoubleValue();
      case BOOL_VALUE -> value.getBoolValue();
      case BYTES_VALUE -> value.getBytesValue().toByteArray();
      case TIMESTAMP_VALUE -> toInstant(value.getTimestampValue());
      case LIST_VALUE ->
          value.getListValue().getValuesList().stream().map(Headers::decode).toList();
      case TABLE_VALUE -> decode(value.getTableValue().getFieldsMap());
      case KIND_NOT_SET -> null;
    };
  }

  static Timestamp toProto(Instant time) {
    return Timestamp.newBuilder()
        .setSeconds(time.getEpochSecond())
        .setNanos(time.getNano())
        .build();
  }

  static Instant toInstant(Timestamp time) {
    return Instant.ofEpochSecond(time.getSeconds(), time.getNanos());
  }
}
