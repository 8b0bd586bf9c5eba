package leveret;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.grpc.Metadata;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SettingsTest {
  @Test
  void thePathIsTheVirtualHost() {
    Map.of("", "/", "/", "/", "/%2F", "/", "//shop", "/shop", "/caf%C3%A9%20a+b\n", "café a+b")
        .forEach(
            (path, vhost) -> assertEquals(vhost, Address.parse("http://[::1]:7" + path).vhost()));
  }

  @Test
  void thePortsOfOtherProtocolsAreKnown() {
    assertEquals("AMQP", Address.parse("http://localhost:5672").otherProtocol());
    assertEquals("HTTP", Address.parse("http://localhost:15672").otherProtocol());
    assertNull(Address.parse(Address.DEFAULT).otherProtocol());
  }

  @Test
  void credentialsAreDecodedAndNeverShown() {
    Address address = Address.parse("HTTPS://me%40work:a%2Fb:c@d@queue_1:7/shop");
    assertEquals(List.of("me@work", "a/b:c@d"), List.of(address.user(), address.password()));
    assertEquals("https://queue_1:7", address.toString());
  }

  @Test
  void badUrlsAreRefusedWithoutTheirPasswords() {
    for (String url :
        List.of(
            "localhost:50051",
            "amqp://me:secret@localhost",
            "http://me:secret@localhost:99999",
            "http://me:1/secret@localhost",
            "http://me:secret#@localhost",
            "http://me:secret",
            "http://me:secret%FF@localhost")) {
      Exception error = assertThrows(LeveretException.Invalid.class, () -> Address.parse(url), url);
      assertFalse(error.getMessage().contains("secret"), url);
    }
  }

  @Test
  void passwordFilesAreReadAsEditorsSaveThem(@TempDir Path folder) throws IOException {
    Path file = folder.resolve("password");
    String mark = Character.toString(0xFEFF);
    for (String text : List.of("sé cret", "sé cret\n", "sé cret\r\n", mark + "sé cret\r\n")) {
      Files.writeString(file, text);
      assertEquals("ann:sé cret", loginFrom(file));
    }
    Files.writeString(file, "secret", UTF_16);
    Exception error = assertThrows(LeveretException.Invalid.class, () -> loginFrom(file));
    assertTrue(error.getMessage().contains("UTF-8"));
  }

  @Test
  void certificatesAreNotIgnoredOnPlainConnections() {
    var builder = new ClientBuilder(Map.of("LEVERET_CA_CERT", "ca.pem"));
    Exception error = assertThrows(LeveretException.Invalid.class, builder::build);
    assertTrue(error.getMessage().contains("not encrypted"));
  }

  @Test
  void anUnusableKeyIsRefusedAtOnceWithWhatItMustBe(@TempDir Path folder) throws IOException {
    Path file = Files.writeString(folder.resolve("key.pem"), "not PEM");
    var builder = new ClientBuilder(Map.of()).url("https://localhost:7").clientCert(file, file);
    Exception error = assertThrows(LeveretException.Invalid.class, builder::build);
    assertTrue(error.getMessage().contains("PKCS #8"));
  }

  private static String loginFrom(Path file) {
    String basic =
        new ClientBuilder(Map.of("LEVERET_PASSWORD_FILE", file.toString()))
            .metadata(Address.parse("http://ann@localhost:7"))
            .get(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER));
    return new String(Base64.getDecoder().decode(basic.substring("Basic ".length())), UTF_8);
  }
}
