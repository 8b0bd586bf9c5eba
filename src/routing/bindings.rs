//! Every binding of a virtual host, listed by source or by destination without a scan.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Bound,
    sync::Arc,
};

use crate::model::{Binding, Destination};

type Set = BTreeSet<Arc<Binding>>;

#[derive(Debug, Default)]
pub struct Bindings {
    all: Set,
    by_destination: HashMap<Destination, Set>,
}

impl Bindings {
    pub fn contains(&self, binding: &Binding) -> bool {
        self.all.contains(binding)
    }

    pub fn insert(&mut self, binding: Binding) {
        let binding = Arc::new(binding);
        let siblings = self.by_destination.entry(binding.destination.clone()).or_default();
        siblings.insert(Arc::clone(&binding));
        self.all.insert(binding);
    }

    pub fn remove(&mut self, binding: &Binding) {
        self.all.remove(binding);
        if let Some(siblings) = self.by_destination.get_mut(&binding.destination) {
            siblings.remove(binding);
            if siblings.is_empty() {
                self.by_destination.remove(&binding.destination);
            }
        }
    }

    pub fn after<'a>(
        &'a self,
        after: Option<&Binding>,
    ) -> impl Iterator<Item = &'a Binding> + use<'a> {
        tail(&self.all, after.map_or(Bound::Unbounded, Bound::Excluded))
    }

    pub fn with_source<'a>(
        &'a self,
        source: &str,
        after: Option<&Binding>,
    ) -> impl Iterator<Item = &'a Binding> + use<'a> {
        let lowest = Binding {
            source: source.to_owned(),
            destination: Destination::Queue(String::new()),
            key: String::new(),
            arguments: Vec::new(),
        };
        let after = after.filter(|after| **after >= lowest);
        tail(&self.all, after.map_or(Bound::Included(&lowest), Bound::Excluded))
            .take_while(move |binding| binding.source == lowest.source)
    }

    pub fn with_destination<'a>(
        &'a self,
        destination: &Destination,
        after: Option<&Binding>,
    ) -> impl Iterator<Item = &'a Binding> + use<'a> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.by_destination.get(destination).map(|set| tail(set, start)).into_iter().flatten()
    }
}

fn tail<'a>(set: &'a Set, start: Bound<&Binding>) -> impl Iterator<Item = &'a Binding> + use<'a> {
    set.range::<Binding, _>((start, Bound::Unbounded)).map(Arc::as_ref)
}
