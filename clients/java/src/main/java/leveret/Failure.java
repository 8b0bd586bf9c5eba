package leveret;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.ErrorInfo;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.protobuf.StatusProto;
import leveret.v1.Refusal;

/** How a call ended, with the server's reason if the end came from the server. */
record Failure(Status.Code code, String reason, String message) {
  static Failure of(Status status, Metadata trailers) {
    return new Failure(status.getCode(), reasonIn(status, trailers), describe(status));
  }

  static Failure of(Refusal refusal) {
    Status.Code code = Status.fromCodeValue(refusal.getCode()).getCode();
    return new Failure(code, refusal.getReason(), refusal.getMessage());
  }

  /** Whether the call may have taken effect. */
  boolean isUnknown() {
    return reason.isEmpty() || reason.equals("OUTCOME_UNKNOWN");
  }

  /** Whether the server objects to the call itself, as opposed to being away or busy. */
  boolean isRefusal() {
    return !isUnknown() && code != Status.Code.UNAVAILABLE && !reason.equals("TOO_MANY_LOGINS");
  }

  LeveretException toException() {
    if (reason.equals("QUEUE_FULL")) {
      return new LeveretException.QueueFull(reason, message);
    }
    return switch (code) {
      case NOT_FOUND -> new LeveretException.NotFound(reason, message);
      case INVALID_ARGUMENT -> new LeveretException.Invalid(reason, message);
      case UNAUTHENTICATED -> new LeveretException.Unauthenticated(reason, message);
      case PERMISSION_DENIED -> new LeveretException.Denied(reason, message);
      default -> new LeveretException(code, reason, message);
    };
  }

  private static String reasonIn(Status status, Metadata trailers) {
    try {
      for (Any detail : StatusProto.fromStatusAndTrailers(status, trailers).getDetailsList()) {
        ErrorInfo info = detail.is(ErrorInfo.class) ? detail.unpack(ErrorInfo.class) : null;
        if (info != null && info.getDomain().equals("leveret")) {
          return info.getReason();
        }
      }
      return "";
    } catch (InvalidProtocolBufferException | IllegalArgumentException notFromLeveret) {
      return "";
    }
  }

  /** Of a transport's error, gRPC says only "io exception"; the cause says which. */
  private static String describe(Status status) {
    String text = status.getDescription();
    text = text == null ? status.getCode().name() : text;
    Throwable cause = status.getCause();
    if (cause == null) {
      return text;
    }
    String summary = text.lines().findFirst().orElse("") + ": " + cause;
    return cause.getCause() == null ? summary : summary + ": " + cause.getCause();
  }
}
