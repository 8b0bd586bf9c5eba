package leveret;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import leveret.v1.SettleRequest;
import leveret.v1.Settlement;

/** A worker's settlements and progress reports, from when they are made until they are answered. */
final class Outbox {
  record Entry(Attempt attempt, Settlement settlement) {}

  private static final int MAX_IN_FLIGHT = 4;
  private static final int MAX_SETTLEMENTS = 10_000;

  /** With one more result, and the framing, that is still under the server's 1 MiB. */
  private static final int FULL_BYTES = 768 << 10;

  private final Deque<Entry> unsent = new ArrayDeque<>();
  private final Deque<List<Entry>> unanswered = new ArrayDeque<>();

  void add(Entry entry) {
    unsent.add(entry);
  }

  boolean hasUnsent() {
    return !unsent.isEmpty();
  }

  boolean isWindowFull() {
    return unanswered.size() == MAX_IN_FLIGHT;
  }

  /** Null if there is nothing to send, or enough is in flight. */
  SettleRequest nextRequest() {
    if (unsent.isEmpty() || isWindowFull()) {
      return null;
    }
    SettleRequest.Builder request = SettleRequest.newBuilder();
    List<Entry> entries = new ArrayList<>();
    int bytes = 0;
    while (!unsent.isEmpty() && entries.size() < MAX_SETTLEMENTS && bytes < FULL_BYTES) {
      Entry entry = unsent.remove();
      bytes += entry.settlement().getSerializedSize();
      request.addSettlements(entry.settlement());
      entries.add(entry);
    }
    unanswered.add(entries);
    return request.build();
  }

  /** Takes the entries of the oldest request. */
  List<Entry> answered() {
    return unanswered.remove();
  }

  /** Makes all that is unanswered unsent again, in its old order. */
  void rewind() {
    while (!unanswered.isEmpty()) {
      List<Entry> entries = unanswered.removeLast();
      for (int i = entries.size() - 1; i >= 0; i--) {
        unsent.addFirst(entries.get(i));
      }
    }
  }
}
