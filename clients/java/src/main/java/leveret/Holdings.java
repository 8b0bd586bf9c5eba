package leveret;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import leveret.v1.Progress;
import leveret.v1.SettleOutcome;
import leveret.v1.SettleResponse;
import leveret.v1.Settlement;

/** The deliveries that a worker holds, and what it has to tell the server of each. For the loop. */
final class Holdings {
  static final int MAX_RESUMED = 10_000;

  final Outbox outbox = new Outbox();

  /** Each stays until its settlement is answered, or it is lost. */
  private final Map<ByteString, Attempt> held = new HashMap<>();

  /** Their handlers still take up a thread, though the server has given their credit back. */
  private final Set<Attempt> lostButRunning = new HashSet<>();

  /** What one response has said should stop, until {@link #applyCancellations}. */
  private final Map<Attempt, Cancellation> toCancel = new LinkedHashMap<>();

  private int unsettled;

  void add(Attempt attempt) {
    held.put(attempt.receipt, attempt);
    unsettled++;
  }

  /** Whether no handler runs, or is yet to. */
  boolean isIdle() {
    return unsettled == 0 && lostButRunning.isEmpty();
  }

  boolean isEmpty() {
    return held.isEmpty();
  }

  /** Whether the server has yet to answer some settlement. */
  boolean hasUnconfirmed() {
    return held.size() > unsettled;
  }

  int lostButRunning() {
    return lostButRunning.size();
  }

  /** If there are too many, those left out are settled already. */
  List<Attempt> toResume() {
    return held.values().stream()
        .sorted(Comparator.comparing(attempt -> attempt.isOver))
        .limit(MAX_RESUMED)
        .toList();
  }

  void finished(Attempt attempt, Settlement settlement) {
    if (attempt.isOver) {
      lostButRunning.remove(attempt);
      return;
    }
    sendReport(attempt);
    attempt.isOver = true;
    unsettled--;
    outbox.add(new Outbox.Entry(attempt, settlement));
  }

  void report(Attempt attempt) {
    if (!attempt.isReporting && !attempt.isOver) {
      sendReport(attempt);
    }
  }

  /** Returns those that the disk had no room for. Their jobs are still held. */
  List<Outbox.Entry> answered(SettleResponse response) {
    List<Outbox.Entry> entries = outbox.answered();
    List<Outbox.Entry> putOff = new ArrayList<>();
    for (int i = 0; i < entries.size(); i++) {
      Attempt attempt = entries.get(i).attempt();
      if (response.getOutcomes(i) == SettleOutcome.SETTLE_OUTCOME_DISK_FULL) {
        putOff.add(entries.get(i));
      } else if (entries.get(i).settlement().hasProgress()) {
        attempt.isReporting = false;
        checked(attempt, response.getOutcomes(i));
        report(attempt);
      } else {
        held.remove(attempt.receipt, attempt);
      }
    }
    return putOff;
  }

  /** The server has said whether the delivery is still held, on a resume or a report. */
  void checked(Attempt attempt, SettleOutcome outcome) {
    if (outcome == SettleOutcome.SETTLE_OUTCOME_CANCELLED) {
      toCancel.putIfAbsent(attempt, Cancellation.CANCELLED);
    } else if (outcome != SettleOutcome.SETTLE_OUTCOME_APPLIED) {
      toCancel.put(attempt, Cancellation.LEASE_LOST);
    }
  }

  void stop(ByteString receipt, Cancellation why) {
    Attempt attempt = held.get(receipt);
    if (attempt != null) {
      toCancel.put(attempt, why);
    }
  }

  /** Those that have not begun go first, or a thread that the others free would begin them. */
  void applyCancellations() {
    toCancel.forEach(
        (attempt, why) -> {
          if (!attempt.hasBegun()) {
            cancel(attempt, why);
          }
        });
    toCancel.forEach(this::cancel);
    toCancel.clear();
  }

  void releaseUnstarted() {
    for (Attempt attempt : held.values()) {
      if (!attempt.isOver && attempt.withdraw()) {
        finished(attempt, Outcomes.release(attempt));
      }
    }
  }

  void cancelAll(Cancellation why) {
    held.values().forEach(attempt -> toCancel.put(attempt, why));
    applyCancellations();
  }

  private void cancel(Attempt attempt, Cancellation why) {
    if (attempt.isOver) {
      return;
    }
    boolean hasBegun = attempt.cancel(why);
    // One that is out of time keeps its place in the prefetch until it is settled.
    if (why == Cancellation.LEASE_LOST) {
      attempt.isOver = true;
      unsettled--;
      held.remove(attempt.receipt, attempt);
      if (hasBegun) {
        lostButRunning.add(attempt);
      }
    } else if (!hasBegun) {
      finished(attempt, Outcomes.release(attempt));
    }
  }

  private void sendReport(Attempt attempt) {
    Progress progress = attempt.takeReport();
    if (progress != null) {
      attempt.isReporting = true;
      outbox.add(new Outbox.Entry(attempt, Outcomes.of(attempt).setProgress(progress).build()));
    }
  }
}
