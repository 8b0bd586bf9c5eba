//! Goes through the intact messages in order of id, and finds who still has each and what is lost.

use std::collections::BTreeMap;

use super::{
    Loss, Progress, Report,
    base::Base,
    history::History,
    survey::{Survey, Surveyed},
};
use crate::{
    model::{Counters, IdRange, MessageId, QueueId, Route, StoredMessage},
    storage::{
        error::Result,
        folder::Folder,
        log::{Header, Item},
        name::Name,
    },
};

pub type Messages = BTreeMap<MessageId, (Route, StoredMessage)>;

#[derive(Clone, Copy)]
pub struct Salvage<'a> {
    pub folder: &'a Folder,
    pub survey: &'a Survey,
    pub base: Option<&'a Base>,
}

impl Salvage<'_> {
    /// Calls `keep` with each group of files, and those of its messages that some queue still has.
    pub fn run(
        self,
        history: &mut History,
        report: &mut Report,
        progress: Progress,
        mut keep: impl FnMut(&[&Surveyed], Messages, &History) -> Result<()>,
    ) -> Result<()> {
        let Self { folder, survey, base } = self;
        let known_below = base.map_or(MessageId(0), |base| base.snapshot.counters().message);
        let mut lost = BTreeMap::<Option<QueueId>, Vec<IdRange>>::new();
        let total: u64 = survey.files.iter().map(|file| file.header.length).sum();
        let (mut done, mut covered) = (total, MessageId(0));
        // The last, empty group takes in the ids above every file.
        for (end, group) in groups(survey).into_iter().chain([(MessageId::MAX, Vec::new())]) {
            let mut messages = read(folder, &group)?;
            let from = std::mem::replace(&mut covered, end);
            let live = live_by_queue(base, IdRange { start: from, end })?;
            for (&queue, runs) in
                live.iter().filter(|(queue, _)| history.queues.contains_key(queue))
            {
                let is_lost =
                    |id: &MessageId| !messages.contains_key(id) && !history.is_acked(queue, *id);
                for id in runs.iter().flat_map(|run| run.ids()).filter(is_lost) {
                    IdRange::push_to(lost.entry(Some(queue)).or_default(), IdRange::only(id));
                }
            }
            // Beyond what the state knows, only the ids show that something is missing. A segment's
            // are consecutive, and go on from the one before unless that was freed or the server
            // started.
            if let [Surveyed { header: Header { name: Name::Segment(_), .. }, ids, .. }] = group[..]
            {
                let expected = from.max(known_below);
                let goes_on =
                    base.is_some() && ids.start.0.saturating_sub(expected.0) < Counters::START_GAP;
                let start = if goes_on { expected } else { ids.start.max(known_below) };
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
            keep(&group, messages, history)?;
            done += group.iter().map(|file| file.header.length).sum::<u64>();
            progress(done, 2 * total);
        }
        let name = |queue| {
            history.queues.get(&queue).map(|(vhost, queue)| (vhost.clone(), queue.name.clone()))
        };
        report.lost = lost
            .into_iter()
            .map(|(queue, ids)| Loss { queue: queue.and_then(name), ids })
            .collect();
        report.queues = history.queues.len();
        Ok(())
    }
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

fn read(folder: &Folder, group: &[&Surveyed]) -> Result<Messages> {
    let mut messages = Vec::new();
    for file in group {
        for (_, item) in file.items(folder)? {
            if let Item::Message(route, message) = item {
                messages.push((message.id, (route, message)));
            }
        }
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
