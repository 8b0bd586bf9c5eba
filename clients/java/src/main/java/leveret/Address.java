package leveret;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A server's URL, taken apart. No error repeats it, since it may hold a password. */
record Address(boolean isTls, String user, String password, String host, int port, String vhost) {
  static final String DEFAULT = "http://127.0.0.1:50051";

  /** Not {@code java.net.URI}, which refuses hosts with an underscore, as containers have. */
  private static final Pattern URL =
      Pattern.compile(
          "http(?<tls>s)?://(?:(?<user>[^:/\\\\?#]*)(?::(?<password>[^/\\\\?#]*))?@)?"
              + "(?<host>[\\w.-]+|\\[[0-9a-f:.]+])(?::(?<port>\\d{1,5}))?(?:/(?<vhost>[^?#@]*))?",
          Pattern.CASE_INSENSITIVE);

  private static final Pattern ESCAPE = Pattern.compile("%(\\p{XDigit}{2})");

  static Address parse(String url) {
    Matcher parts = URL.matcher(url.strip());
    if (!parts.matches()) {
      throw new LeveretException.Invalid(
          "the URL is not http[s]://[user[:password]@]host:port[/vhost]; in a password or a"
              + " virtual host, / is %2F, ? is %3F, # is %23, \\ is %5C and @ is %40");
    }
    boolean isTls = parts.group("tls") != null;
    String digits = parts.group("port");
    int port = digits != null ? Integer.parseInt(digits) : isTls ? 443 : 80;
    if (port > 65_535) {
      throw new LeveretException.Invalid("the URL's port is over 65535");
    }
    String vhost = decode("virtual host", parts.group("vhost"));
    return new Address(
        isTls,
        decode("user name", parts.group("user")),
        decode("password", parts.group("password")),
        parts.group("host"),
        port,
        vhost == null ? "/" : vhost);
  }

  /** What is usually on the port, if that is another of the server's protocols, or else null. */
  String otherProtocol() {
    return switch (port) {
      case 5671, 5672 -> "AMQP";
      case 15_672 -> "HTTP";
      default -> null;
    };
  }

  /** Null for a part that is absent or empty. */
  private static String decode(String what, String text) {
    if (text == null || text.isEmpty()) {
      return null;
    }
    var bytes = new ByteArrayOutputStream();
    int done = 0;
    for (Matcher escape = ESCAPE.matcher(text); escape.find(); done = escape.end()) {
      bytes.writeBytes(text.substring(done, escape.start()).getBytes(UTF_8));
      bytes.write(HexFormat.fromHexDigits(escape.group(1)));
    }
    bytes.writeBytes(text.substring(done).getBytes(UTF_8));
    try {
      return UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes.toByteArray())).toString();
    } catch (CharacterCodingException e) {
      throw new LeveretException.Invalid("the URL's " + what + " is not UTF-8");
    }
  }

  /** Without the credentials and the virtual host. */
  @Override
  public String toString() {
    return (isTls ? "https://" : "http://") + host + ":" + port;
  }
}
