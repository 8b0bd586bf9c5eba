package leveret;

import static java.lang.System.Logger.Level.WARNING;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;

/** Sets up a {@link Leveret}. Each setting starts as its {@code LEVERET_} variable has it. */
public final class ClientBuilder {
  /** For how long the server recognises a request that is sent again. */
  private static final Duration IDEMPOTENCY_WINDOW = Duration.ofMinutes(5);

  private final Map<String, String> environment;
  private String url;
  private String user;
  private String password;
  private Path passwordFile;
  private Path caCert;
  private Path clientCert;
  private Path clientKey;
  private Duration publishTimeout = Duration.ofMinutes(2);
  private Duration callTimeout = Duration.ofSeconds(30);

  ClientBuilder(Map<String, String> environment) {
    this.environment = environment;
    url = Objects.requireNonNullElse(variable("LEVERET_URL"), Address.DEFAULT);
    user = variable("LEVERET_USER");
    passwordFile = pathVariable("LEVERET_PASSWORD_FILE");
    caCert = pathVariable("LEVERET_CA_CERT");
    clientCert = pathVariable("LEVERET_CLIENT_CERT");
    clientKey = pathVariable("LEVERET_CLIENT_KEY");
  }

  /** Names the server: {@code http[s]://[user[:password]@]host:port[/vhost]}. */
  public ClientBuilder url(String url) {
    this.url = Objects.requireNonNull(url, "url");
    return this;
  }

  /** Logs in so, if the URL has no credentials. */
  public ClientBuilder login(String user, String password) {
    this.user = Objects.requireNonNull(user, "user");
    this.password = Objects.requireNonNull(password, "password");
    return this;
  }

  /** Trusts the authorities in this PEM file, in place of the JVM's. */
  public ClientBuilder caCert(Path pem) {
    caCert = pem;
    return this;
  }

  /** Shows this certificate to the server. Both files are PEM, and the key is PKCS #8. */
  public ClientBuilder clientCert(Path certificate, Path key) {
    clientCert = certificate;
    clientKey = key;
    return this;
  }

  /** How long a message is sent again before it fails. The default is 2 minutes. */
  public ClientBuilder publishTimeout(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero() || timeout.compareTo(IDEMPOTENCY_WINDOW) >= 0) {
      throw new LeveretException.Invalid(
          "the publish timeout must be positive, and under the 5 minutes for which the server"
              + " recognises a message that is sent again");
    }
    publishTimeout = timeout;
    return this;
  }

  /** How long other calls, such as a declaration, are tried. The default is 30 seconds. */
  public ClientBuilder callTimeout(Duration timeout) {
    callTimeout = Objects.requireNonNull(timeout, "timeout");
    return this;
  }

  /** Reads the files, and makes the client. That connects when it is first used. */
  public Leveret build() {
    Address address = Address.parse(url);
    if (address.otherProtocol() != null) {
      Connection.LOG.log(
          WARNING,
          "the URL has the usual port for {0}; this client needs the gRPC port, usually 50051",
          address.otherProtocol());
    }
    ManagedChannelBuilder<?> channel;
    try {
      channel = Grpc.newChannelBuilderForAddress(address.host(), address.port(), tls(address));
    } catch (IOException | IllegalArgumentException e) {
      String hint = clientKey == null ? "" : "; a key must be PKCS #8 (BEGIN PRIVATE KEY)";
      throw new LeveretException.Invalid(
          "cannot set up a connection to " + address + ": " + e + hint);
    }
    channel.intercept(MetadataUtils.newAttachHeadersInterceptor(metadata(address)));
    return new Leveret(new Connection(address, channel), publishTimeout, callTimeout);
  }

  Metadata metadata(Address address) {
    var metadata = new Metadata();
    String vhost = URLEncoder.encode(address.vhost(), UTF_8).replace("+", "%20");
    metadata.put(Metadata.Key.of("leveret-vhost", Metadata.ASCII_STRING_MARSHALLER), vhost);
    String login = credentials(address);
    if (login != null) {
      String basic = "Basic " + Base64.getEncoder().encodeToString(login.getBytes(UTF_8));
      metadata.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), basic);
    }
    return metadata;
  }

  /** Gives {@code user:password}, or null to act as guest. */
  private String credentials(Address address) {
    if (address.user() != null && user != null && !address.user().equals(user)) {
      throw new LeveretException.Invalid("the URL has one user, and login or LEVERET_USER another");
    }
    String name = address.user() != null ? address.user() : user;
    String secret = address.password() != null ? address.password() : password();
    if (name == null && secret == null) {
      return null;
    } else if (name == null) {
      throw new LeveretException.Invalid("there is a password but no user; set LEVERET_USER");
    } else if (name.contains(":")) {
      throw new LeveretException.Invalid("a user name cannot have a colon");
    } else if (secret == null) {
      throw new LeveretException.Invalid(name + " needs a password; set LEVERET_PASSWORD");
    }
    return name + ":" + secret;
  }

  private String password() {
    if (password != null) {
      return password;
    } else if (passwordFile != null) {
      return oneLine(readText(passwordFile), passwordFile.toString());
    }
    String text = variable("LEVERET_PASSWORD");
    return text == null ? null : oneLine(text, "LEVERET_PASSWORD");
  }

  private ChannelCredentials tls(Address address) throws IOException {
    if (!address.isTls()) {
      if (caCert != null || clientCert != null || clientKey != null) {
        throw new LeveretException.Invalid(
            "a certificate is given, but the URL starts with http://, which is not encrypted");
      }
      return InsecureChannelCredentials.create();
    }
    TlsChannelCredentials.Builder tls = TlsChannelCredentials.newBuilder();
    if (caCert != null) {
      tls.trustManager(readPem(caCert));
    }
    if ((clientCert == null) != (clientKey == null)) {
      throw new LeveretException.Invalid("a client certificate and its key must come together");
    } else if (clientCert != null) {
      tls.keyManager(readPem(clientCert), readPem(clientKey));
    }
    return tls.build();
  }

  /** Editors add a line end, which nobody means as part of a password. */
  private static String oneLine(String text, String source) {
    String line = text.replaceFirst("[\r\n]+\\z", "");
    if (line.isEmpty() || line.chars().anyMatch(c -> c == '\r' || c == '\n' || c == 0)) {
      throw new LeveretException.Invalid(source + " must hold a password, as one line of UTF-8");
    }
    return line;
  }

  private static InputStream readPem(Path file) {
    return new ByteArrayInputStream(readText(file).getBytes(UTF_8));
  }

  private static String readText(Path file) {
    try {
      return Files.readString(file).replaceFirst("^\\x{FEFF}", "");
    } catch (IOException e) {
      throw new LeveretException.Invalid("cannot read " + file + " as UTF-8 text: " + e);
    }
  }

  private String variable(String name) {
    String value = environment.get(name);
    return value == null || value.isEmpty() ? null : value;
  }

  private Path pathVariable(String name) {
    String value = variable(name);
    return value == null ? null : Path.of(value);
  }
}
