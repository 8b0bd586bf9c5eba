//! The results as a Markdown table: each of Leveret's medians, beside its peers' and its goal.

use crate::{
    Case,
    common::{
        figures::{Figure, median},
        options::name,
        page::{table, verdict},
        system::System,
    },
    trial::{Goal, Reading, Trial},
};

#[derive(Default)]
pub struct Results(Vec<Series>);

/// One reading, over all the rounds.
struct Series {
    case: Case,
    system: System,
    /// Its place among its trial's readings.
    position: usize,
    first: Reading,
    figures: Vec<Figure>,
}

impl Series {
    fn median(&self) -> Figure {
        median(self.figures.iter().copied())
    }
}

impl Results {
    pub fn add(&mut self, case: Case, Trial { system, readings, .. }: Trial) {
        for (position, reading) in readings.into_iter().enumerate() {
            let key = (case, system, position);
            match self.0.iter_mut().find(|it| (it.case, it.system, it.position) == key) {
                Some(series) => series.figures.push(reading.figure),
                None => {
                    let figures = vec![reading.figure];
                    self.0.push(Series { case, system, position, first: reading, figures });
                }
            }
        }
    }

    pub fn markdown(&self) -> String {
        let mut table = table(&["Case", "Measured", "Over", "Leveret", "Beside", "Ratio", "Goal"]);
        let mut rows: Vec<_> = self.0.iter().filter(|it| it.system.is_leveret()).collect();
        rows.sort_by_key(|row| (row.case, row.position));
        for row in rows {
            let (figure, others) = (row.median(), self.beside(row));
            let best = if matches!(figure, Figure::PerSecond(_)) { f64::max } else { f64::min };
            let base = others.iter().map(|(_, other)| other.value()).reduce(best);
            let ratio = base.map(|base| figure.value() / base);
            let others: Vec<_> = others.iter().map(|(name, it)| format!("{name}: {it}")).collect();
            table.add_row([
                format!("`{}`", name(row.case)),
                row.first.what.clone(),
                row.system.short_title().into(),
                figure.to_string(),
                others.join("; "),
                ratio.map(|ratio| Figure::Ratio(ratio).to_string()).unwrap_or_default(),
                row.first.goal.map(|goal| judge(goal, figure, ratio)).unwrap_or_default(),
            ]);
        }
        format!("{table}\n")
    }

    /// What a row is compared with, by name.
    fn beside<'a>(&'a self, row: &'a Series) -> Vec<(&'a str, Figure)> {
        let name_if_it_counts = |other: &Series| match &row.first.base {
            Some(base) => {
                (other.system == row.system && other.first.what == *base).then_some(&**base)
            }
            None => (!other.system.is_leveret() && other.first.what == row.first.what)
                .then_some(other.system.title()),
        };
        let of_the_case = self.0.iter().filter(|other| other.case == row.case);
        of_the_case.filter_map(|other| Some((name_if_it_counts(other)?, other.median()))).collect()
    }
}

fn judge(goal: Goal, figure: Figure, ratio: Option<f64>) -> String {
    let (goal, is_met) = match goal {
        Goal::RatioAtLeast(least) => (format!("at least {least}x"), ratio.map(|it| it >= least)),
        Goal::RatioAtMost(most) => (format!("at most {most}x"), ratio.map(|it| it <= most)),
        Goal::AtMost(most) => (format!("at most {most}"), Some(figure <= most)),
    };
    format!("{goal}, {}", is_met.map_or("no peer ran", verdict))
}
