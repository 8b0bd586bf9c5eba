//! Goes through the intact messages in order of id, and finds who still has each and what is lost.

use std::collections::BTreeMap;

use super::{
    Loss, Progress, Report,
    base::Base,
    history::History,
    rebuild::Rebuild,
    survey::{Survey, Surveyed},
};
use crate::{
    model::{Counters, IdRange, MessageId, QueueId, Route, StoredMessage},
    storage::{
        error::Result,
        files::Files,
        log::{Header, Item},
        name::Name,
        open::Replay,
    },
};

pub type Messages = BTreeMap<MessageId, (Route, StoredMessage)>;

pub fn run<S: Replay + Default>(
    files: &Files,
    survey: &Survey,
    base: Option<&Base>,
    history: &mut History,
    report: &mut Report,
    mut rebuild: Option<&mut Rebuild<S>>,
    progress: Progress,
) -> Result<()> {
    let known_below = base.map_or(MessageId(0), |base| base.snapshot.counters().message);
    let mut lost = BTreeMap::<Option<QueueId>, Vec<IdRange>>::new();
    let total: u64 = survey.files.iter().map(|file| file.header.length).sum();
    let (mut done, mut covered) = (total, MessageId(0));
    // The last, empty group takes in the ids above every file.
    for (end, group) in groups(survey).into_iter().chain([(MessageId::MAX, Vec::new())]) {
        let mut messages = read(files, &group)?;
        let from = std::mem::replace(&mut covered, end);
        let live = live_by_queue(base, IdRange { start: from, end })?;
        for (&queue, runs) in live.iter().filter(|(queue, _)| history.queues.contains_key(queue)) {
            let is_lost =
                |id: &MessageId| !messages.contains_key(id) && !history.is_acked(queue, *id);
            for id in runs.iter().flat_map(|run| run.ids()).filter(is_lost) {
                IdRange::push_to(lost.entry(Some(queue)).or_default(), IdRange::only(id));
            }
        }
        // Beyond what the state knows, only the ids show that something is missing. A segment's are
        // consecutive, and go on from the one before unless that was freed or the server started.
        if let [Surveyed { header: Header { name: Name::Segment(_), .. }, ids, .. }] = group[..] {
            let goes_on = |from: &MessageId| {
                base.is_some() && ids.start.0.saturating_sub(from.0) < Counters::START_GAP
            };
            let start =
                Some(from.max(known_below)).filter(goes_on).unwrap_or(ids.start.max(known_below));
            for id in (IdRange { start, end }).ids().filter(|id| !messages.contains_key(id)) {
                IdRange::push_to(lost.entry(None).or_default(), IdRange::only(id));
            }
        }

        messages.retain(|&id, (route, _)| {
            let has_it = |queue| {
                id >= known_below
                    || live.get(&queue).is_some_and(|runs| IdRange::any_contains(runs, id))
            };
            route.retain(|&mut queue| {
                has_it(queue) && !history.is_acked(queue, id) && history.keeps(queue, report)
            });
            report.messages += route.len() as u64;
            !route.is_empty()
        });
        if let Some(rebuild) = &mut rebuild {
            rebuild.add(&group, messages, history, base)?;
        }
        done += group.iter().map(|file| file.header.length).sum::<u64>();
        progress(done, 2 * total);
    }
    let name = |queue| {
        history.queues.get(&queue).map(|(vhost, queue)| (vhost.clone(), queue.name.clone()))
    };
    report.lost =
        lost.into_iter().map(|(queue, ids)| Loss { queue: queue.and_then(name), ids }).collect();
    report.queues = history.queues.len();
    Ok(())
}

/// Files whose ids overlap go together: a crash can leave a pack beside its sources.
fn groups(survey: &Survey) -> Vec<(MessageId, Vec<&Surveyed>)> {
    let mut files: Vec<_> = survey.files.iter().filter(|file| !file.ids.is_empty()).collect();
    files.sort_by_key(|file| file.ids);
    let mut groups: Vec<(MessageId, Vec<_>)> = Vec::new();
    for file in files {
        let ids = file.ids;
        match groups.last_mut() {
            Some((end, group)) if ids.start < *end => {
                *end = ids.end.max(*end);
                group.push(file);
            }
            _ => groups.push((ids.end, vec![file])),
        }
    }
    groups
}

fn read(files: &Files, group: &[&Surveyed]) -> Result<Messages> {
    let mut messages = Vec::new();
    for file in group {
        messages.extend(file.items(&files.folder)?.into_iter().filter_map(
            |(_, item)| match item {
                Item::Message(route, message) => Some((message.id, (route, message))),
                _ => None,
            },
        ));
    }
    Ok(messages.into_iter().collect())
}

fn live_by_queue(base: Option<&Base>, ids: IdRange) -> Result<BTreeMap<QueueId, Vec<IdRange>>> {
    let mut live = BTreeMap::<_, Vec<_>>::new();
    if let Some(base) = base {
        base.snapshot
            .live(ids, &base.tables, &mut |queue, run| live.entry(queue).or_default().push(run))?;
    }
    live.values_mut().for_each(IdRange::join);
    Ok(live)
}
