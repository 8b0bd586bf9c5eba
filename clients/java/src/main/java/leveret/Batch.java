package leveret;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import leveret.v1.PublishRequest;
import leveret.v1.PublishResponse;
import leveret.v1.Refusal;

/** One publish request. It never changes, so that the server recognises it if it comes again. */
final class Batch {
  private static final int MAX_MESSAGES = 1000;
  private static final int MAX_BYTES = 1 << 20;

  final PublishRequest request;

  /** Whether an earlier sending of it ended in a way that tells nothing. */
  boolean mayBeStored;

  private final List<Outgoing> messages;

  /** How many messages, from the front, have run out of time. They stay in the request. */
  private int expired;

  private Batch(List<Outgoing> messages) {
    this.messages = messages;
    PublishRequest.Builder builder =
        PublishRequest.newBuilder()
            .setIndependent(true)
            .setIdempotencyKey(UUID.randomUUID().toString())
            .setAllowUnroutable(messages.get(0).allowsUnroutable);
    messages.forEach(outgoing -> builder.addMessages(outgoing.message));
    request = builder.build();
  }

  /** Takes from the front all that can share a request. Null if nothing waits. */
  static Batch takeFrom(Deque<Outgoing> waiting) {
    Outgoing first = waiting.poll();
    if (first == null) {
      return null;
    }
    List<Outgoing> messages = new ArrayList<>(List.of(first));
    long bytes = first.bytes;
    while (!first.mustGoAlone() && messages.size() < MAX_MESSAGES && !waiting.isEmpty()) {
      Outgoing next = waiting.peek();
      bytes += next.bytes;
      if (bytes > MAX_BYTES
          || next.mustGoAlone()
          || next.allowsUnroutable != first.allowsUnroutable) {
        break;
      }
      messages.add(waiting.poll());
    }
    return new Batch(messages);
  }

  /** Those whose callers still wait. */
  List<Outgoing> awaited() {
    return messages.subList(expired, messages.size());
  }

  /** Gives up on those that are past their deadline, and returns them. */
  List<Outgoing> expire(long now) {
    int from = expired;
    while (expired < messages.size() && messages.get(expired).deadline - now <= 0) {
      expired++;
    }
    return messages.subList(from, expired);
  }

  void answer(PublishResponse response) {
    var duplicates = new BitSet();
    response.getDuplicatesList().forEach(duplicates::set);
    for (int i = expired; i < messages.size(); i++) {
      Outgoing outgoing = messages.get(i);
      // Otherwise all that the server has seen before is our own first sending.
      boolean isDuplicate = duplicates.get(i) && (!mayBeStored || outgoing.hasOwnKey());
      outgoing.stored(response.getIds(i), isDuplicate);
    }
    for (Refusal refusal : response.getRefusalsList()) {
      if (refusal.getPosition() >= expired) {
        messages.get(refusal.getPosition()).failed(Failure.of(refusal).toException());
      }
    }
  }

  void refuse(Failure failure) {
    for (Outgoing outgoing : awaited()) {
      outgoing.failed(
          mayBeStored
              ? new LeveretException.OutcomeUnknown(
                  failure.reason(),
                  "the message may have been stored, and sending it again was refused: "
                      + failure.message())
              : failure.toException());
    }
  }
}
